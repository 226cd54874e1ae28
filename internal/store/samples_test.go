package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

var addSamples = flag.Bool("add-samples", false, "store a sample of each table and command that has none in this format")

// Samples are stored bytes with every field set, by "FORMAT/table/NAME", "FORMAT/command/NAME" and "FORMAT/snapshot".
// They stand for what users have on disk, so one is never changed or removed.
const samplesFile = "testdata/samples.json.gz"

func readSamples(t testing.TB) (samples map[string][]byte) {
	file, err := os.ReadFile(samplesFile)
	require.NoError(t, err)
	text, err := gzip.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	require.NoError(t, json.NewDecoder(text).Decode(&samples))
	return samples
}

// fillIn sets every field, down to where a type holds itself.
func fillIn(v reflect.Value, within map[reflect.Type]bool) {
	if !v.CanSet() || within[v.Type()] {
		return
	}
	within[v.Type()] = true
	defer delete(within, v.Type())
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[model.Labels]():
		v.Set(reflect.ValueOf(model.NewLabels(map[string]string{"x": "x"})))
	case kind == reflect.String:
		v.SetString("x")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillIn(v.Elem(), within)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fillIn(field, within)
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillIn(v.Index(0), within)
	case kind == reflect.Array && v.Len() > 0:
		fillIn(v.Index(0), within)
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillIn(key, within)
		fillIn(value, within)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	}
}

func filled[T any](pointer reflect.Type) T {
	v := reflect.New(pointer).Elem()
	fillIn(v, map[reflect.Type]bool{})
	return v.Interface().(T)
}

// freshSamples are those that this build would store.
func freshSamples(t *testing.T) map[string][]byte {
	samples, state := map[string][]byte{}, New()
	add := func(name string, b []byte, err error) {
		require.NoError(t, err, name)
		samples[fmt.Sprint(FormatLevel, "/", name)] = b
	}
	for name, k := range kindsByName {
		b, err := Entry{Command: filled[Command](k.typ), Time: 1, Fence: 1}.Encode()
		add("command/"+name, b, err)
	}
	require.NoError(t, state.Restore(func(tx *table.Tx) error {
		for _, s := range sections {
			var w chunkWriter
			err := w.add(filled[msgp.Marshaler](s.row))
			add("table/"+s.name, w.chunk, err)
			_, err = s.load(tx, new(model.VersionTable), w.chunk)
			require.NoError(t, err, s.name)
		}
		return nil
	}))
	var snapshot bytes.Buffer
	err := Save(state.Snapshot(), &snapshot)
	add("snapshot", snapshot.Bytes(), err)
	return samples
}

// values decodes MessagePack without its types.
func values(t *testing.T, b []byte) (all []any) {
	for len(b) > 0 {
		value, rest, err := msgp.ReadIntfBytes(b)
		require.NoError(t, err)
		all, b = append(all, value), rest
	}
	return all
}

// requireKept fails unless now has all that was there. It may have more fields.
func requireKept(t *testing.T, at string, was, now any) {
	if text, ok := was.([]byte); ok && json.Unmarshal(text, &was) == nil { // a job's spec
		require.NoError(t, json.Unmarshal(now.([]byte), &now), at)
	}
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, now, at)
		for name, value := range was {
			requireKept(t, at+"."+name, value, now.(map[string]any)[name])
		}
	case []any:
		require.Len(t, now, len(was), at)
		for i := range was {
			requireKept(t, at, was[i], now.([]any)[i])
		}
	default:
		require.Equal(t, was, now, "%s is lost: a stored field may be added, but not renamed or dropped", at)
	}
}

// rewrite reads a table's sample and stores it again.
func rewrite(t *testing.T, name string, sample []byte) []byte {
	for _, s := range sections {
		if state := New(); s.name == name {
			require.NoError(t, state.Restore(func(tx *table.Tx) error {
				_, err := s.load(tx, new(model.VersionTable), sample)
				return err
			}))
			var w chunkWriter
			require.NoError(t, s.save(state.Snapshot(), &w))
			return w.chunk
		}
	}
	t.Fatalf("the table %s is no longer read", name)
	return nil
}

func TestEveryStoredFieldIsStillRead(t *testing.T) {
	samples := readSamples(t)
	for name, sample := range freshSamples(t) {
		if samples[name] == nil {
			require.True(t, *addSamples, "%s has no sample; run this test with -add-samples", name)
			samples[name] = sample
		}
	}
	if *addSamples {
		var file bytes.Buffer
		packed := gzip.NewWriter(&file)
		require.NoError(t, json.NewEncoder(packed).Encode(samples))
		require.NoError(t, packed.Close())
		require.NoError(t, os.WriteFile(samplesFile, file.Bytes(), 0o644))
	}
	for name, sample := range samples {
		switch parts := strings.Split(name, "/"); parts[1] {
		case "table":
			requireKept(t, name, values(t, sample), values(t, rewrite(t, parts[2], sample)))
		case "command":
			entry, err := Decode(sample)
			require.NoError(t, err, name)
			again, err := entry.Encode()
			require.NoError(t, err, name)
			requireKept(t, name, values(t, sample[1:]), values(t, again[1:]))
		case "snapshot":
			state := New()
			require.NoError(t, state.Load(bytes.NewReader(sample)), name)
			var again bytes.Buffer
			require.NoError(t, Save(state.Snapshot(), &again))
			was, err := Survey(bytes.NewReader(sample))
			require.NoError(t, err)
			now, err := Survey(&again)
			require.NoError(t, err)
			rows := map[string]uint64{}
			for _, section := range now {
				rows[section.Name] = section.Count
			}
			for _, section := range was {
				require.NotZero(t, rows[section.Name], "%s: %s", name, section.Name)
			}
		}
	}
}
