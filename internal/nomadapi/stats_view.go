package nomadapi

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

// A hostStatsView adds what Nomad sends and its Go client does not read.
type hostStatsView struct {
	*api.HostStats
	CPU       []coreView
	Timestamp int64
}

type coreView struct {
	*api.HostCPUStats
	TotalPercent, TotalTicks float64
}

func newHostStatsView(stats *api.HostStats, coreMHz int64) hostStatsView {
	view := hostStatsView{HostStats: stats, Timestamp: time.Now().UnixNano()}
	for _, core := range stats.CPU {
		busy := core.User + core.System
		view.CPU = append(view.CPU, coreView{core, busy, busy / 100 * float64(coreMHz)})
	}
	return view
}
