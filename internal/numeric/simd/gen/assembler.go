package main

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/reg"
)

// An assembler collects arm64 instructions on virtual registers, and prints them for Go's assembler.
type assembler struct {
	text, stubs strings.Builder
	pool        [][2]uint64 // the constants of every routine, a vector each

	// The current routine.
	labels
	lines     []line
	registers *reg.Collection
	poolBase  word            // nil until it needs a constant
	addresses map[memory]word // the sums of base and index that registers still hold
}

// A line is a label or an instruction. In its text, {i} stands for the number of operands[i].
type line struct {
	text     string
	bits     uint32 // if not 0, the line is an [encoding]
	operands []reg.ID
	label    label
	jump     label
}

const vectorCopy = "VMOV V{1}.B16, V{0}.B16"

func (a *assembler) enter(name, signature string) {
	parsed := must(gotypes.ParseSignature(signature))
	fmt.Fprintf(&a.stubs, "\n//go:noescape\nfunc %s%s\n", name, parsed)
	fmt.Fprintf(&a.text, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[3]d\n", name, parsed, parsed.Bytes())
	a.labels, a.lines, a.registers, a.poolBase, a.addresses = 0, nil, reg.NewCollection(), nil, map[memory]word{}
}

func (a *assembler) newWord() word     { return a.registers.GP64() }
func (a *assembler) newVector() vector { return a.registers.XMM() }

func newLine(text string, operands ...value) line {
	l := line{text: text}
	for _, o := range operands {
		l.operands = append(l.operands, o.(reg.Register).ID())
	}
	return l
}

// emit adds an instruction in Go's syntax.
func (a *assembler) emit(text string, operands ...value) {
	a.lines = append(a.lines, newLine(text, operands...))
}

func (a *assembler) emitEncoded(e encoding, operands ...value) {
	a.emit(e.text, operands...)
	a.lines[len(a.lines)-1].bits = e.bits
}

func (a *assembler) jump(text string, to label, operands ...value) {
	a.emit(text+" "+string(to), operands...)
	a.lines[len(a.lines)-1].jump = to
}

func (a *assembler) place(l label) {
	a.lines = append(a.lines, line{label: l})
	a.forgetAddresses()
}

// access emits a load or a store of size bytes. In its text, {0} is the register and @ the address.
func (a *assembler) access(text string, register value, m memory, size int) {
	emit := func(address string, operands ...value) {
		a.emit(strings.Replace(text, "@", address, 1), append([]value{register}, operands...)...)
	}
	switch {
	case m.Base == reg.FramePointer:
		emit(m.Asm())
	case m.Index == nil:
		emit(fmt.Sprintf("%d(R{1})", m.Disp), m.Base)
	case m.Disp == 0 && int(m.Scale) == size:
		emit(fmt.Sprintf("(R{1})(R{2}<<%d)", bits.TrailingZeros8(m.Scale)), m.Base, m.Index)
	default:
		// No form has both an index and a displacement, so neighbouring accesses share one addition.
		start := m.Offset(-m.Disp)
		if a.addresses[start] == nil {
			a.addresses[start] = a.newWord()
			a.addIndex(a.addresses[start], start)
		}
		a.access(text, register, memory{Base: a.addresses[start], Disp: m.Disp}, size)
	}
}

// addIndex computes an address that has an index.
func (a *assembler) addIndex(to value, m memory) {
	a.emit(fmt.Sprintf("ADD R{2}<<%d, R{1}, R{0}", bits.TrailingZeros8(m.Scale)), to, m.Base, m.Index)
	if m.Disp != 0 {
		a.emit(fmt.Sprintf("ADD $%d, R{0}", m.Disp), to)
	}
}

func (a *assembler) forgetAddresses() { clear(a.addresses) }

// pooled returns the address of a constant vector.
func (a *assembler) pooled(low, high uint64) memory {
	if a.poolBase == nil {
		a.poolBase = a.newWord()
		a.lines = slices.Insert(a.lines, 0, newLine("MOVD $constants<>(SB), R{0}", a.poolBase))
	}
	i := slices.Index(a.pool, [2]uint64{low, high})
	if i < 0 {
		i, a.pool = len(a.pool), append(a.pool, [2]uint64{low, high})
	}
	return memory{Base: a.poolBase, Disp: 16 * i}
}

var placeholder = regexp.MustCompile(`\{\d\}`)

// leave prints the routine.
func (a *assembler) leave() {
	a.emit("RET")
	numbers := allocate(a.lines)
	for _, l := range a.lines {
		code, fields := l.bits, []int{0, 5, 16}
		text := placeholder.ReplaceAllStringFunc(l.text, func(p string) string {
			number := numbers[l.operands[p[1]-'0']]
			if l.bits != 0 {
				code, fields = code|uint32(number)<<fields[0], fields[1:]
			}
			return strconv.Itoa(number)
		})
		switch {
		case l.label != "":
			fmt.Fprintf(&a.text, "\n%s:\n", l.label)
		case l.bits != 0:
			fmt.Fprintf(&a.text, "\tWORD $%#08x // %s\n", code, text)
		case l.text != vectorCopy || numbers[l.operands[0]] != numbers[l.operands[1]]:
			fmt.Fprintf(&a.text, "\t%s\n", text)
		}
	}
}

// source returns the assembly of every routine.
func (a *assembler) source() string {
	var data strings.Builder
	for i, halves := range a.pool {
		for j, half := range halves {
			fmt.Fprintf(&data, "DATA constants<>+%d(SB)/8, $%#016x\n", 16*i+8*j, half)
		}
	}
	return fmt.Sprintf("// The comment on a WORD is in Arm's syntax, with the destination first.\n\n"+
		"#include \"textflag.h\"\n\n%sGLOBL constants<>(SB), RODATA|NOPTR, $%d\n%s", &data, 16*len(a.pool), &a.text)
}
