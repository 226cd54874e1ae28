package simulate

import (
	"slices"
	"testing"
)

func TestIgnoredNamesEachUnreadField(t *testing.T) {
	got := Ignored([]byte(`[{"name": "a", "node_class": "big", "Datacentre": "dc9", "Meta": {"any": "thing"},
		"NodeResources": {"Memory": {"MemoryMB": 1}, "Cpu": {"Shares": 5}}}]`))
	if want := []string{"Datacentre", "NodeResources.Cpu.Shares"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
