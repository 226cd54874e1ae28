package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The settings of the whole region, which exist from Found on.
var (
	Cluster         = defineSingle[model.Cluster]("cluster")
	SchedulerConfig = defineSingle[model.SchedulerConfig]("scheduler-config")
)

var _ = []*kind{
	command[*Found]("cluster.found", Operator),
	command[*SetSchedulerConfig]("scheduler-config.set", Operator),
}

// SchedulerConfigOf returns the scheduler's settings for the jobs of one node pool.
func SchedulerConfigOf(r table.Reader, poolName string) model.SchedulerConfig {
	config := *SchedulerConfig.Get(r)
	if pool := Pools.Get(r, poolName); pool != nil && pool.SchedulerConfiguration != nil {
		own := pool.SchedulerConfiguration
		config.SchedulerAlgorithm = cmp.Or(own.SchedulerAlgorithm, config.SchedulerAlgorithm)
		config.MemoryOversubscriptionEnabled = *cmp.Or(own.MemoryOversubscriptionEnabled, &config.MemoryOversubscriptionEnabled)
	}
	return config
}

// Found gives a new cluster its identity and its built-in rows. It leaves an old one alone.
type Found struct {
	Region    string
	Scheduler model.SchedulerConfig
	Autopilot model.AutopilotConfig
}

func (c *Found) apply(tx *Tx) error {
	if Cluster.Get(tx) != nil {
		return nil
	}
	Cluster.Put(tx, &model.Cluster{ID: tx.NewID(), Region: c.Region, CreateTime: tx.Now, FormatLevel: 1})
	SchedulerConfig.Put(tx, new(c.Scheduler))
	AutopilotConfig.Put(tx, new(c.Autopilot))
	putPool(tx, model.NodePool{Name: model.AllPool, Description: "Every node of the cluster."})
	putPool(tx, model.NodePool{Name: model.DefaultPool, Description: "The nodes that name no other pool."})
	Namespaces.Put(tx, &model.Namespace{Name: model.DefaultNamespace, Description: "The jobs that name no other namespace."})
	return nil
}

// SetSchedulerConfig replaces the scheduler's settings.
type SetSchedulerConfig struct {
	Config model.SchedulerConfig
	CAS    *uint64 // if set, the ModifyIndex that they must have

	Updated bool `msg:"-"`
}

func (c *SetSchedulerConfig) apply(tx *Tx) error {
	if err := c.Config.SchedulerAlgorithm.Validate(); err != nil {
		return err
	}
	if c.Updated = c.CAS == nil || *c.CAS == SchedulerConfig.Get(tx).ModifyIndex; c.Updated {
		SchedulerConfig.Put(tx, new(c.Config))
	}
	return nil
}
