package main

// An encoding is a NEON instruction, most of which Go's assembler lacks.
//
// Its text is in Arm's syntax, where {0} is the destination, and {1} and {2} are the sources.
// In the order of the text, the registers go in the fields Rd, Rn and Rm. The arrangement T
// and the element E stand for 4s and s, or for 2d and d, which set bit 22.
type encoding struct {
	text string
	bits uint32
}

const (
	twoFloats   = " v{0}.T, v{1}.T"
	threeFloats = " v{0}.T, v{1}.T, v{2}.T"
	swapped     = " v{0}.T, v{2}.T, v{1}.T"
	threeBytes  = " v{0}.16b, v{1}.16b, v{2}.16b"
	swappedByte = " v{0}.16b, v{2}.16b, v{1}.16b"
)

var neonOps = map[vectorOp]encoding{
	add:                {"fadd" + threeFloats, 0x4e20d400},
	subtract:           {"fsub" + threeFloats, 0x4ea0d400},
	multiply:           {"fmul" + threeFloats, 0x6e20dc00},
	divide:             {"fdiv" + threeFloats, 0x6e20fc00},
	multiplyAdd:        {"fmla" + threeFloats, 0x4e20cc00},
	squareRoot:         {"fsqrt" + twoFloats, 0x6ea1f800},
	round:              {"frintn" + twoFloats, 0x4e218800},
	larger:             {"fmax" + threeFloats, 0x4e20f400},
	smaller:            {"fmin" + threeFloats, 0x4ea0f400},
	largerNumber:       {"fmaxnm" + threeFloats, 0x4e20c400},
	smallerNumber:      {"fminnm" + threeFloats, 0x4ea0c400},
	and:                {"and" + threeBytes, 0x4e201c00},
	notAnd:             {"bic" + swappedByte, 0x4e601c00},
	or:                 {"orr" + threeBytes, 0x4ea01c00},
	addBits:            {"add" + threeFloats, 0x4ea08400},
	subtractBits:       {"sub" + threeFloats, 0x6ea08400},
	fromSingles:        {"fcvtl v{0}.2d, v{1}.2s", 0x0e617800},
	fromIntegers:       {"scvtf" + twoFloats, 0x4e21d800},
	zipLow:             {"zip1" + threeFloats, 0x4e803800},
	zipHigh:            {"zip2" + threeFloats, 0x4e807800},
	maximum:            {"fmax" + threeFloats, 0x4e20f400},
	minimum:            {"fmin" + threeFloats, 0x4ea0f400},
	absoluteDifference: {"fabd" + threeFloats, 0x6ea0d400},
}

// neonPairs combine neighbouring lanes.
var neonPairs = map[vectorOp]encoding{
	add:           {"faddp" + threeFloats, 0x6e20d400},
	largerNumber:  {"fmaxnmp" + threeFloats, 0x6e20c400},
	smallerNumber: {"fminnmp" + threeFloats, 0x6ea0c400},
}

var neonPredicates = map[predicate]encoding{
	less:       {"fcmgt" + swapped, 0x6ea0e400},
	lessInSize: {"facgt" + swapped, 0x6ea0ec00},
}

var (
	clearVector       = encoding{"movi v{0}.2d, #0x0", 0x6f00e400}
	multiplyAddByLane = encoding{"fmla v{0}.T, v{1}.T, v{2}.E[0]", 0x4f801000}
	greaterOrEqual    = encoding{"fcmge" + threeFloats, 0x6e20e400}
	insertWhere       = encoding{"bit" + threeBytes, 0x6ea01c00}
	leastWord         = encoding{"uminv s{0}, v{1}.4s", 0x6eb1a800}
	toSingles         = encoding{"fcvtn v{0}.2s, v{1}.2d", 0x0e616800}
	widenIntegers     = encoding{"sxtl v{0}.2d, v{1}.2s", 0x0f20a400}

	countBits      = encoding{"cnt v{0}.16b, v{1}.16b", 0x4e205800}
	multiplyHalves = encoding{"mul v{0}.8h, v{1}.8h, v{2}.8h", 0x4e609c00}
	addBytePairs   = encoding{"uadalp v{0}.8h, v{1}.16b", 0x6e206800}
	addHalfPairs   = encoding{"uadalp v{0}.4s, v{1}.8h", 0x6e606800}
	sumHalfPairs   = encoding{"uaddlp v{0}.4s, v{1}.8h", 0x6e602800}
	dotBytesByLane = encoding{"udot v{0}.4s, v{1}.16b, v{2}.4b[0]", 0x6f80e000} // needs FEAT_DotProd
)
