package store

//go:generate go tool msgp -io=false -tests=false

var _ = command[*RaiseFormat]("format.raise", Operator)

// RaiseFormat records that every server can apply the commands of a level.
type RaiseFormat struct{ Level int }

func (c *RaiseFormat) apply(tx *Tx) error {
	if cluster := *Cluster.Get(tx); cluster.FormatLevel < c.Level {
		cluster.FormatLevel = c.Level
		Cluster.Put(tx, &cluster)
	}
	return nil
}

// LevelOf is the format level that a server needs to apply the command. One that
// uses something added after level 1 says so with a method formatLevel.
func LevelOf(c Command) int {
	if newer, ok := c.(interface{ formatLevel() int }); ok {
		return newer.formatLevel()
	}
	return 1
}
