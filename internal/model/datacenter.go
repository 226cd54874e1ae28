package model

// DatacenterOf is a region's name as a Consul datacenter. The two default names stand for
// each other, both ways, so that no two regions share a datacenter.
func DatacenterOf(region string) string {
	switch region {
	case "global":
		return "dc1"
	case "dc1":
		return "global"
	}
	return region
}

// RegionOf is the region that a Consul datacenter is.
func RegionOf(datacenter string) string { return DatacenterOf(datacenter) }
