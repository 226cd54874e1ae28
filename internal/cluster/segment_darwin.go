package cluster

import "github.com/hashicorp/raft-wal/types"

// quicken does nothing where only a full sync is durable.
func quicken(file types.WritableFile, _ uint64) types.WritableFile { return file }
