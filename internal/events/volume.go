package events

import "github.com/muster/muster/internal/model"

func volumeEvent(old, volume *model.HostVolume) Event {
	if volume == nil {
		return Event{"HostVolumeDeleted", old}
	}
	return Event{"HostVolumeRegistered", volume}
}

func volumeSubject(volume *model.HostVolume) Subject {
	id := volume.ID.String()
	return Subject{"HostVolume", id, volume.Namespace, []string{id, volume.Name, volume.PluginID}}
}
