package ui

import (
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// consulLink returns the page that stands for one of Consul's own, such as /ui/dc1/services/web/instances.
func (v *visit) consulLink() (address string, ok bool) {
	datacenter, rest, _ := strings.Cut(strings.TrimPrefix(v.URL.Path, "/ui/"), "/")
	region := model.RegionOf(datacenter)
	if region != v.Region() && !slices.Contains(v.Regions(), region) {
		return "", false
	}
	section, rest, _ := strings.Cut(rest, "/")
	name, tab, _ := strings.Cut(rest, "/")
	switch section {
	case "", "overview", "services":
		if address = "/ui/services"; section == "services" && name != "" {
			address = serviceKey{Name: name}.URL()
		}
		if section == "services" && tab == "intentions" {
			address += "/intentions"
		}
	case "nodes":
		address = strings.TrimSuffix(catalogNodeURL(name), "/")
	case "intentions":
		address = "/ui/intentions"
	case "kv":
		if key, isValue := strings.CutSuffix(rest, "/edit"); isValue {
			address = keyURL(key)
		} else {
			address = keyURL(folderOf(rest))
		}
	case "acls":
		if address = discoveryAccessPath + "/tokens"; name == "tokens" || name == "policies" || name == "roles" {
			address = strings.TrimSuffix(discoveryAccessPath+"/"+name+"/"+url.PathEscape(tab), "/")
		}
	default:
		return "", false
	}
	if region != v.Region() {
		address += "?region=" + escape(region)
	}
	return address, true
}
