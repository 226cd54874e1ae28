package taskconfig

import (
	"errors"
	"maps"
	"strings"
)

// respell gives what Podman's jobs write under the names and in the shapes of Docker's, and refuses what cannot be done.
func respell(block map[string]any) (map[string]any, error) {
	block = maps.Clone(block)
	for podman, docker := range map[string]string{"working_dir": "work_dir", "userns": "userns_mode", "static_mac": "mac_address"} {
		if value, ok := block[podman]; ok {
			block[docker] = value
			delete(block, podman)
		}
	}
	if devices, ok := block["devices"].([]any); ok {
		block["devices"] = respellDevices(devices)
	}
	for _, key := range []struct{ name, harmless, why string }{
		{"isolation", "default", "it is for Windows"},
		{"init_path", "", "the engine's own configuration chooses the program that init runs"},
		{"socket", "default", "a node has one Podman socket, its plugin's socket_path"},
	} {
		if value := block[key.name]; value != nil && value != "" && value != key.harmless {
			return nil, errors.New("the config key " + key.name + " is not supported: " + key.why)
		}
		delete(block, key.name)
	}
	return block, nil
}

// respellDevices reads those that are written as HOST[:CONTAINER][:PERMISSIONS].
func respellDevices(devices []any) (blocks []any) {
	for _, device := range devices {
		if text, ok := device.(string); ok {
			host, rest, _ := strings.Cut(text, ":")
			inside, permissions, _ := strings.Cut(rest, ":")
			if !strings.HasPrefix(inside, "/") {
				inside, permissions = "", rest
			}
			device = map[string]any{"host_path": host, "container_path": inside, "cgroup_permissions": permissions}
		}
		blocks = append(blocks, device)
	}
	return blocks
}
