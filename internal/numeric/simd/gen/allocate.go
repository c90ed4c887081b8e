package main

import (
	"slices"

	"github.com/mmcloughlin/avo/reg"
)

// allocate gives each virtual register of an arm64 routine a real one, by a linear scan without spills.
// A destination takes the register that was freed last, so a copy from a dying source costs nothing.
func allocate(lines []line) map[reg.ID]int {
	free := map[reg.Kind][]int{}
	// The platform reserves R18, and Go those from R26 on.
	for kind, count := range map[reg.Kind]int{reg.KindGP: 18, reg.KindVector: 32} {
		for number := range count {
			free[kind] = append(free[kind], count-1-number)
		}
	}
	numbers, ends := map[reg.ID]int{}, lastUses(lines)
	var held []reg.ID
	for i, l := range lines {
		held = slices.DeleteFunc(held, func(r reg.ID) bool {
			if ends[r] <= i {
				free[r.Kind()] = append(free[r.Kind()], numbers[r])
			}
			return ends[r] <= i
		})
		for _, r := range l.operands {
			if _, ok := numbers[r]; ok {
				continue
			}
			stack := free[r.Kind()]
			if len(stack) == 0 {
				panic("out of registers at " + l.text)
			}
			numbers[r], free[r.Kind()], held = stack[len(stack)-1], stack[:len(stack)-1], append(held, r)
		}
	}
	return numbers
}

// lastUses returns the last line that needs each register. One that is set before a loop and used in it
// is needed until the loop's end. One that is first set in a loop must not be read in a later turn.
func lastUses(lines []line) map[reg.ID]int {
	first, last, places := map[reg.ID]int{}, map[reg.ID]int{}, map[label]int{}
	for i, l := range lines {
		for _, r := range l.operands {
			if _, ok := first[r]; !ok {
				first[r] = i
			}
			last[r] = i
		}
		if l.label != "" {
			places[l.label] = i
		}
		if top, backwards := places[l.jump]; backwards {
			for r := range last {
				if first[r] < top && last[r] > top {
					last[r] = i
				}
			}
		}
	}
	return last
}
