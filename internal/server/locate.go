package server

import "github.com/muster/muster/internal/model"

// Locate finds one of the region's servers by its ID, or by its name with or without the region.
func (s *Server) Locate(name string) (address string, self bool, _ error) {
	own := s.Gossip.Self()
	for _, member := range s.Gossip.InRegion(own.Region) {
		if name == member.ID || name == member.Name || name+"."+own.Region == member.Name {
			return member.RPC, member.ID == own.ID, nil
		}
	}
	return "", false, model.Unavailablef("unknown Nomad server %s", name)
}
