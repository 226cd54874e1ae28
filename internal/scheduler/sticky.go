package scheduler

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// stickyClaims returns, by index, a claim on a volume that the group still asks for as sticky.
func (p *planner) stickyClaims(group *model.TaskGroup) (claims map[uint32]*model.VolumeClaim) {
	for _, block := range group.Volumes {
		if !block.Sticky {
			continue
		}
		for claim := range store.VolumeClaimsByJob.Of(p.state, p.plan.Job) {
			if claim.TaskGroupName != group.Name || claim.VolumeName != block.Source {
				continue
			}
			if claims == nil {
				claims = map[uint32]*model.VolumeClaim{}
			}
			if other := claims[claim.Index]; other == nil || claim.VolumeName < other.VolumeName {
				claims[claim.Index] = claim
			}
		}
	}
	return claims
}
