package model

import "time"

//go:generate go tool msgp -io=false -tests=false

// DeploymentStatus is how far a deployment has come.
type DeploymentStatus string

// The deployment statuses.
const (
	DeploymentRunning    DeploymentStatus = "running"
	DeploymentPaused     DeploymentStatus = "paused"
	DeploymentFailed     DeploymentStatus = "failed"
	DeploymentSuccessful DeploymentStatus = "successful"
	DeploymentCancelled  DeploymentStatus = "cancelled"
)

// A Deployment takes a job to one version, a few allocations at a time.
type Deployment struct {
	ID ID
	JobKey
	JobVersion         uint64
	JobModifyIndex     uint64
	JobSpecModifyIndex uint64 // the version's JobModifyIndex
	JobCreateIndex     uint64
	TaskGroups         map[string]DeploymentGroup
	Status             DeploymentStatus
	StatusDescription  string
	EvalPriority       int
	CreateTime         int64
	ModifyTime         int64
	Stamp
}

// Active reports whether the deployment has yet to end.
func (d *Deployment) Active() bool {
	return d.Status == DeploymentRunning || d.Status == DeploymentPaused
}

// AwaitsOperator reports whether the deployment waits for nothing but somebody to promote it.
func (d *Deployment) AwaitsOperator() (waits bool) {
	for _, g := range d.TaskGroups {
		if g.AwaitsPromotion() && !g.Promotable() {
			return false
		}
		waits = waits || g.AwaitsPromotion() && !g.AutoPromote
	}
	return waits && d.Active()
}

// Deadline returns when the deployment fails unless it makes progress, if it is running against one.
func (d *Deployment) Deadline() (first Instant, ok bool) {
	for _, g := range d.TaskGroups {
		if g.RequireProgressBy != 0 && !g.Done() && !g.Promotable() && (first == 0 || g.RequireProgressBy < first) {
			first = g.RequireProgressBy
		}
	}
	return first, first != 0 && d.Status == DeploymentRunning
}

// A DeploymentGroup is the progress of one task group.
type DeploymentGroup struct {
	AutoRevert        bool
	AutoPromote       bool
	ProgressDeadline  time.Duration
	RequireProgressBy Instant
	Promoted          bool
	PlacedCanaries    []ID
	DesiredCanaries   int
	DesiredTotal      int
	PlacedAllocs      int
	HealthyAllocs     int
	UnhealthyAllocs   int

	HealthyCanaries int `json:"-"`
	// Outdated is how many allocations of earlier versions the scheduler last found.
	Outdated int `json:"-"`
}

// Done reports whether the group has all its allocations, healthy.
func (g DeploymentGroup) Done() bool {
	return !g.AwaitsPromotion() && g.HealthyAllocs >= g.DesiredTotal
}

// Promotable reports whether the group waits for nothing but its promotion.
func (g DeploymentGroup) Promotable() bool {
	return g.AwaitsPromotion() && g.HealthyCanaries >= g.DesiredCanaries
}

// AwaitsPromotion reports whether the group's canaries hold back the rest of it.
func (g DeploymentGroup) AwaitsPromotion() bool { return g.DesiredCanaries > 0 && !g.Promoted }
