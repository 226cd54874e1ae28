package simulation

import (
	"bytes"
	"hash/maphash"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/store"
)

// A digest is a sum of each table of one server's state. It is made from a saved snapshot, so it misses no table.
type digest struct {
	server string
	sums   map[string]uint64
}

func (c *checker) checkReplica(server string, state *store.Snapshot) {
	if first, ok := c.digests[state.Index]; !ok {
		c.digests[state.Index] = digest{server, c.sumTables(state)}
	} else if c.compared[server] != state {
		for name, sum := range c.sumTables(state) {
			if first.sums[name] != sum {
				c.w.violated(replicasDiffer, "%s and %s differ in %s at index %d", first.server, server, name, state.Index)
			}
		}
	}
	c.compared[server] = state
}

func (c *checker) sumTables(state *store.Snapshot) map[string]uint64 {
	var compressed bytes.Buffer
	c.w.must(store.Save(state, &compressed))
	unpacker.Reset(&compressed)
	saved, err := io.ReadAll(unpacker)
	c.w.must(err)
	chunk := func() (next []byte) {
		next, saved, err = msgp.ReadBytesZC(saved)
		c.w.must(err)
		return next
	}
	var contents store.Contents
	_, err = contents.UnmarshalMsg(chunk())
	c.w.must(err)
	sums := map[string]uint64{}
	for _, section := range contents.Sections {
		var sum uint64
		for _, mark := range section.Marks {
			sum = mix(sum, mark)
		}
		for rows := chunk(); len(rows) > 0; rows = chunk() {
			for len(rows) > 0 {
				sum = mix(sum, sumValue(&rows))
			}
		}
		sums[section.Name] = sum
	}
	return sums
}

var (
	unpacker = s2.NewReader(nil)
	hashSeed = maphash.MakeSeed()
)

func mix(a, b uint64) uint64 { return maphash.Comparable(hashSeed, [2]uint64{a, b}) }

// sumValue consumes one value. The order of a map's keys, which is random, has no part in the sum.
func sumValue(b *[]byte) (sum uint64) {
	var n uint32
	switch start := *b; msgp.NextType(start) {
	case msgp.MapType:
		for n, *b, _ = msgp.ReadMapHeaderBytes(start); n > 0; n-- {
			sum += mix(sumValue(b), sumValue(b))
		}
	case msgp.ArrayType:
		for n, *b, _ = msgp.ReadArrayHeaderBytes(start); n > 0; n-- {
			sum = mix(sum, sumValue(b))
		}
	default:
		*b, _ = msgp.Skip(start) // Save has just written it
		value := start[:len(start)-len(*b)]
		if text, _, err := msgp.ReadBytesZC(value); err == nil && bytes.HasPrefix(text, []byte("{")) { // a job's spec
			if spec := jsontext.Value(text); spec.Format(jsontext.ReorderRawObjects(true)) == nil {
				value = spec
			}
		}
		sum = maphash.Bytes(hashSeed, value)
	}
	return sum
}
