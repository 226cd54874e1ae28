package docker

import (
	"fmt"
	"path"
	"strings"
)

// peripherals are the devices that give no hold on the machine itself, as its disks and its memory would.
const peripherals = `/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/hwrng /dev/fuse /dev/kvm /dev/net/tun /dev/ppp
	/dev/dri /dev/dxg /dev/kfd /dev/nvidia* /dev/mali* /dev/dma_heap /dev/rga /dev/mpp_service /dev/vchiq /dev/accel /dev/apex_* /dev/hailo*
	/dev/snd /dev/video* /dev/media* /dev/v4l /dev/dvb /dev/usb /dev/bus/usb
	/dev/serial* /dev/ttyUSB* /dev/ttyACM* /dev/ttyAMA* /dev/gpio* /dev/i2c-* /dev/spidev*`

// admitDevices judges by name, and so admits nothing from a folder where a task could make a node or a symlink.
func (p plan) admitDevices() error {
	if p.Plugin.AllowPrivileged {
		return nil
	}
	allowed := p.Plugin.AllowDevices
	if allowed == nil {
		allowed = strings.Fields(peripherals)
	}
	for i := range p.host.Devices {
		device := &p.host.Devices[i]
		device.PathOnHost = path.Clean(device.PathOnHost) // or the engine would apply ".." after a symlink
		if !liesUnderAny(allowed, device.PathOnHost) {
			return p.forbidden(fmt.Sprintf("the device %q", device.PathOnHost), "allow_devices")
		}
	}
	return nil
}

func liesUnderAny(patterns []string, name string) bool {
	return matchesAny(patterns, name) || name != path.Dir(name) && liesUnderAny(patterns, path.Dir(name))
}
