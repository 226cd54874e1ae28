package store

import (
	"net/netip"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// What has each IP address, for reverse lookups.
var (
	CatalogNodesByIP    = table.Where(CatalogNodes, func(n *model.CatalogNode) (netip.Addr, bool) { return ipOf(n.Address) }, netip.Addr.Compare)
	CatalogServicesByIP = table.Where(CatalogServices, func(s *model.CatalogService) (netip.Addr, bool) { return ipOf(s.Address) }, netip.Addr.Compare)
)

func ipOf(address string) (netip.Addr, bool) {
	ip, err := netip.ParseAddr(address)
	return ip.Unmap(), err == nil
}
