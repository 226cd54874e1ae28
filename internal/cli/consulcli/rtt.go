package consulcli

import (
	"fmt"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"
)

func roundTrip(c *remoteCall) func() error {
	wan := c.Flags.Bool("wan", false, "Take servers of any datacenter, each as NAME.DATACENTER.")
	return func() error {
		names := slices.Clone(c.Args)
		if len(names) == 1 {
			self, err := c.api.Agent().Self()
			if err != nil {
				return err
			}
			if names = append(names, fmt.Sprint(self["Config"]["NodeName"])); *wan {
				names[1] += fmt.Sprint(".", self["Config"]["Datacenter"])
			}
		}
		known, pool, err := c.coordinates(*wan)
		if err != nil {
			return err
		}
		var ends []*consul.CoordinateEntry
		for _, name := range names {
			i := slices.IndexFunc(known, func(entry *consul.CoordinateEntry) bool { return strings.EqualFold(entry.Node, name) })
			if i < 0 {
				return fmt.Errorf("there is no coordinate for %q: only living servers have one", name)
			}
			ends = append(ends, known[i])
		}
		milliseconds := ends[0].Coord.DistanceTo(ends[1].Coord).Seconds() * 1000
		_, err = fmt.Fprintf(c.Out, "Estimated %s <-> %s rtt: %.3f ms (using %s coordinates)\n", names[0], names[1], milliseconds, pool)
		return err
	}
}

func (c *remoteCall) coordinates(wan bool) (entries []*consul.CoordinateEntry, pool string, err error) {
	if !wan {
		entries, _, err = c.api.Coordinate().Nodes(c.query())
		return entries, "LAN", err
	}
	datacenters, err := c.api.Coordinate().Datacenters()
	for _, dc := range datacenters {
		for _, entry := range dc.Coordinates {
			entry.Node += "." + dc.Datacenter
			entries = append(entries, &entry)
		}
	}
	return entries, "WAN", err
}
