package place

import (
	"iter"
	"math/bits"
)

// A bitset is a set of slots. It grows as needed.
type bitset []uint64

func (b *bitset) set(s slot, on bool) {
	word, bit := int(s/64), uint64(1)<<(s%64)
	for len(*b) <= word {
		*b = append(*b, 0)
	}
	if (*b)[word] &^= bit; on {
		(*b)[word] |= bit
	}
}

func (b bitset) has(s slot) bool { return b.word(int(s/64))&(1<<(s%64)) != 0 }

func (b bitset) word(i int) uint64 {
	if i >= len(b) {
		return 0
	}
	return b[i]
}

// members yields the slots in one word of a set.
func members(word int, mask uint64) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		for ; mask != 0 && yield(slot(64*word+bits.TrailingZeros64(mask))); mask &= mask - 1 {
		}
	}
}
