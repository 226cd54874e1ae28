package model

import "testing"

func TestConstraintOperators(t *testing.T) {
	node := &Node{Fingerprint: Fingerprint{
		Name: "n1", Datacenter: "dc1", NodeClass: "big", NodePool: "gpu",
		Attributes: NewLabels(map[string]string{"cores": "16", "load": "0.5", "kernel": "6.1.0", "next": "2.0.0-beta1"}),
		Meta:       NewLabels(map[string]string{"disks": "ssd, hdd", "site": "dc1"}),
	}}
	for _, c := range []struct {
		left, operator, right string
		want                  bool
	}{
		{"${node.class}", "=", "big", true},
		{"${node.pool}", "==", "cpu", false},
		{"${node.unique.name}", "is", "n1", true},
		{"${node.datacenter}", "=", "${meta.site}", true},
		{"${meta.absent}", "=", "", false},
		{"${meta.absent}", "!=", "x", true},
		{"${node.class}", "not", "big", false},
		{"${attr.cores}", ">", "4", true}, // as numbers, though not as text
		{"${attr.cores}", ">=", "16", true},
		{"${attr.load}", "<", "1e1", true},
		{"${node.class}", "<=", "art", false},
		{"${meta.absent}", "<", "1", false},
		{"${attr.kernel}", "regexp", `^6\.`, true},
		{"${attr.kernel}", "version", ">= 5.10, < 6.1", false},
		{"${attr.kernel}", "version", "~> 6.0", true},
		{"${attr.next}", "version", ">= 1.0.0", false},
		{"${attr.next}", "semver", ">= 1.0.0, < 2.0.0", true},
		{"${meta.disks}", "set_contains", "hdd,ssd", true},
		{"${meta.disks}", "set_contains_all", "ssd,nvme", false},
		{"${meta.disks}", "set_contains_any", "ssd,nvme", true},
		{"${meta.disks}", "is_set", "", true},
		{"${meta.absent}", "is_not_set", "", true},
	} {
		constraint := Constraint{c.left, c.right, c.operator}
		if test, err := constraint.Compile(); err != nil || test(node) != c.want {
			t.Errorf("%v: want %v (error %v)", constraint, c.want, err)
		}
	}
	for _, bad := range []Constraint{{"a", "b", "like"}, {"a", "(", "regexp"}, {"a", "new", "version"}, {"a", "~> 1.0.0", "semver"}} {
		if _, err := bad.Compile(); err == nil {
			t.Errorf("%v compiles", bad)
		}
	}
}
