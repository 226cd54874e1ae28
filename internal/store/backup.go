package store

import (
	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// BackupStatus exists once a scheduled snapshot has been tried.
var BackupStatus = defineSingle[model.BackupStatus]("backup-status")

var _ = command[*RecordBackup]("backup.record", Operator)

// RecordBackup notes a scheduled snapshot, or else why there is none.
type RecordBackup struct {
	Backup model.Backup
	Error  string
}

func (c *RecordBackup) apply(tx *Tx) error {
	status := model.BackupStatus{Last: c.Backup}
	if c.Error != "" {
		status = model.BackupStatus{Error: c.Error, ErrorTime: tx.Now}
		if old := BackupStatus.Get(tx); old != nil {
			status.Last = old.Last
		}
	}
	BackupStatus.Put(tx, &status)
	return nil
}
