package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func schedulerCommands() []command.Command {
	return []command.Command{
		{Name: "operator scheduler", Summary: "Show and change how the region schedules"},
		{Name: "operator scheduler get-config", Define: remote(schedulerGetConfig), Summary: "Show the scheduler's settings"},
		{
			Name: "operator scheduler set-config", Define: remote(schedulerSetConfig),
			Summary: "Change the scheduler's settings",
			Help:    "Settings that no flag names stay as they are. Turn one off with -FLAG=false.",
		},
	}
}

// A schedulerToggle is a setting that is on or off.
type schedulerToggle struct {
	title, flag, usage string
	value              *bool
}

func schedulerToggles(c *api.SchedulerConfiguration) []schedulerToggle {
	preempt := &c.PreemptionConfig
	return []schedulerToggle{
		{"Memory Oversubscription", "memory-oversubscription", "Let tasks use up to their memory_max.", &c.MemoryOversubscriptionEnabled},
		{"Reject Job Registration", "reject-job-registration", "Refuse to register, dispatch or scale jobs.", &c.RejectJobRegistration},
		{"Pause Eval Broker", "pause-eval-broker", "Keep evaluations waiting.", &c.PauseEvalBroker},
		{"Preemption System Scheduler", "preempt-system-scheduler", "Let system jobs evict lesser ones.", &preempt.SystemSchedulerEnabled},
		{"Preemption Service Scheduler", "preempt-service-scheduler", "Let service jobs evict lesser ones.", &preempt.ServiceSchedulerEnabled},
		{"Preemption Batch Scheduler", "preempt-batch-scheduler", "Let batch jobs evict lesser ones.", &preempt.BatchSchedulerEnabled},
		{"Preemption SysBatch Scheduler", "preempt-sysbatch-scheduler", "Let sysbatch jobs evict lesser ones.", &preempt.SysBatchSchedulerEnabled},
	}
}

func schedulerGetConfig(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		reply, _, err := c.api.Operator().SchedulerGetConfiguration(nil)
		if err != nil {
			return fmt.Errorf("reading the scheduler's settings: %w", err)
		}
		if format.Chosen() {
			return format.Print(c.Out, reply)
		}
		c.Out.Fields(func(r *output.Record) {
			r.Add("Scheduler Algorithm", reply.SchedulerConfig.SchedulerAlgorithm)
			for _, toggle := range schedulerToggles(reply.SchedulerConfig) {
				r.Add(toggle.title, *toggle.value)
			}
			r.Add("Modify Index", reply.SchedulerConfig.ModifyIndex)
		})
		return nil
	}
}

func schedulerSetConfig(c *remoteCall) func() error {
	checkIndex := c.Flags.Uint64("check-index", 0, "Change nothing unless the settings' Modify Index is this `index`.")
	algorithm := c.Flags.String("scheduler-algorithm", "", "The `algorithm`: binpack fills nodes in turn, spread evens them out.")
	var config api.SchedulerConfiguration
	var edits []func()
	for _, toggle := range schedulerToggles(&config) {
		c.Flags.BoolFunc(toggle.flag, toggle.usage, func(text string) error {
			on, err := strconv.ParseBool(text)
			edits = append(edits, func() { *toggle.value = on })
			return err
		})
	}
	return func() error {
		reply, _, err := c.api.Operator().SchedulerGetConfiguration(nil)
		if err != nil {
			return fmt.Errorf("reading the scheduler's settings: %w", err)
		}
		if config = *reply.SchedulerConfig; c.Flags.Given("check-index") && *checkIndex != config.ModifyIndex {
			return fmt.Errorf("-check-index %d does not match the current index, %d", *checkIndex, config.ModifyIndex)
		}
		if *algorithm != "" {
			config.SchedulerAlgorithm = api.SchedulerAlgorithm(*algorithm)
		}
		for _, edit := range edits {
			edit()
		}
		result, _, err := c.api.Operator().SchedulerCASConfiguration(&config, nil)
		if err != nil {
			return fmt.Errorf("changing the scheduler's settings: %w", err)
		}
		if !result.Updated {
			return errors.New("someone else changed the settings meanwhile, so nothing was changed; try again")
		}
		c.Out.Linef("Scheduler configuration updated!")
		return nil
	}
}
