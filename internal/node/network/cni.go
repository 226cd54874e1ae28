package network

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	cni "github.com/containernetworking/cni/pkg/types/100"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/taskenv"
)

// plugins are the networks that the operator has described to CNI.
type plugins struct {
	path     []string
	networks map[string]json.RawMessage // each a list of plugins, by its name
}

// An attachment is how an allocation was added to a network, which is also how it has to be removed.
type attachment struct {
	List json.RawMessage
	Args [][2]string
}

func findPlugins(config Config, logger *slog.Logger) plugins {
	found := plugins{path: config.CNIPath, networks: map[string]json.RawMessage{}}
	if config.CNIConfigDir == "" {
		return found
	}
	files, err := libcni.ConfFiles(config.CNIConfigDir, []string{".conf", ".conflist", ".json"})
	if err != nil {
		logger.Warn("cannot read cni_config_dir, so there are no CNI networks", "error", err)
	}
	for _, file := range files {
		switch list, err := readList(file); {
		case err != nil:
			logger.Warn("a CNI network is left out", "file", file, "error", err)
		case found.networks[list.Name] != nil:
			logger.Warn("a CNI network is left out, since an earlier file has its name", "file", file, "name", list.Name)
		default:
			found.networks[list.Name] = list.Bytes
		}
	}
	return found
}

func readList(file string) (*libcni.NetworkConfigList, error) {
	if filepath.Ext(file) == ".conflist" {
		return libcni.NetworkConfFromFile(file)
	}
	single, err := libcni.ConfFromFile(file) //nolint:staticcheck // such files are still in use
	if err != nil {
		return nil, err
	}
	return libcni.ConfListFromConf(single) //nolint:staticcheck // likewise
}

func (p plugins) plan(block model.Network, env *taskenv.Env) (*attachment, error) {
	a := &attachment{List: p.networks[strings.TrimPrefix(block.Mode, model.CNIPrefix)]}
	if a.List == nil {
		return nil, errors.New("no file in this node's cni_config_dir describes it")
	}
	args := map[string]string{"IgnoreUnknown": "true"}
	for _, name := range []string{"NOMAD_ALLOC_ID", "NOMAD_GROUP_NAME", "NOMAD_JOB_ID", "NOMAD_NAMESPACE", "NOMAD_REGION"} {
		// A job's name must not be able to pass for further arguments.
		if !strings.ContainsAny(env.Vars[name], ";=") {
			args[name] = env.Vars[name]
		}
	}
	if block.CNI != nil {
		for name, value := range block.CNI.Args {
			if name, value = env.Text(name), env.Text(value); strings.Contains(name+value, ";") {
				return nil, fmt.Errorf("the CNI argument %q cannot contain a semicolon", name)
			}
			args[name] = cmp.Or(args[name], value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		a.Args = append(a.Args, [2]string{name, args[name]})
	}
	return a, nil
}

// call gives a lease in the terms of CNI and its portMappings convention.
func (l *lease) call() (*libcni.NetworkConfigList, *libcni.RuntimeConf, error) {
	type portMapping struct {
		HostPort      uint16 `json:"hostPort"`
		ContainerPort uint16 `json:"containerPort"`
		Protocol      string `json:"protocol"`
		HostIP        string `json:"hostIP,omitempty"`
	}
	var ports []portMapping
	for _, port := range l.Ports {
		ip, _ := port.IP.MarshalText() // empty for every address
		ports = append(ports, portMapping{port.Outside, port.Inside, "tcp", string(ip)}, portMapping{port.Outside, port.Inside, "udp", string(ip)})
	}
	list, err := libcni.NetworkConfFromBytes(l.CNI.List)
	return list, &libcni.RuntimeConf{
		ContainerID: l.Alloc.String(), NetNS: l.Network.Namespace, IfName: device, Args: l.CNI.Args,
		CapabilityArgs: map[string]any{"portMappings": ports},
	}, err
}

// runtime keeps the plugins' results where the next boot's agent finds them.
func (p plugins) runtime() *libcni.CNIConfig { return libcni.NewCNIConfig(p.path, nil) }

func (p plugins) add(ctx context.Context, l *lease) error {
	list, call, err := l.call()
	if err != nil {
		return err
	}
	answer, err := p.runtime().AddNetworkList(ctx, list, call)
	if err != nil {
		return err
	}
	result, err := cni.NewResultFromResult(answer)
	if err != nil {
		return err
	}
	l.Status.InterfaceName = device
	for _, ip := range result.IPs {
		if at := ip.Interface; at != nil && *at >= 0 && *at < len(result.Interfaces) && result.Interfaces[*at].Sandbox == "" {
			continue // the host's end
		}
		if ip.Address.IP.To4() != nil {
			l.Status.Address = cmp.Or(l.Status.Address, ip.Address.IP.String())
		} else {
			l.Status.AddressIPv6 = cmp.Or(l.Status.AddressIPv6, ip.Address.IP.String())
		}
	}
	l.DNS = driver.DNS{Servers: result.DNS.Nameservers, Searches: result.DNS.Search, Options: result.DNS.Options}
	return nil
}

func (p plugins) remove(ctx context.Context, l *lease, hasNamespace bool) error {
	list, call, err := l.call()
	if err != nil {
		return err
	}
	if !hasNamespace { // its path may be another's by now
		call.NetNS = ""
	}
	return p.runtime().DelNetworkList(ctx, list, call)
}
