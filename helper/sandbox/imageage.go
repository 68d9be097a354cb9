package sandbox

import (
	"fmt"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/vmm/image"
)

// An ImageAge is a line of `fend doctor`. Remedy is empty if all is well.
type ImageAge struct{ Name, Detail, Remedy string }

// ImageAges describes the images that a request would use. Its Config may be nil.
func (m *Manager) ImageAges(req Request) (ages []ImageAge) {
	var maxAge time.Duration
	var opts image.Options
	if req.Config != nil {
		maxAge, opts.Packages = req.Config.Host.ImageRefresh, packagesOf(req)
	}
	for _, status := range image.Statuses(m.Cache, opts) {
		age := max(time.Since(status.Checked), 0)
		line := ImageAge{Name: "image", Detail: fmt.Sprintf("%s old (%s)", days(age), status.Checked.Local().Format(time.DateOnly))}
		if status.Extended {
			line.Name = "image with runtime.packages"
		}
		overdue := maxAge > 0 && age >= maxAge
		if overdue {
			line.Detail += ", and due for an update"
		} else if maxAge == 0 && req.Config != nil {
			line.Detail += `, and host.image_refresh is "off"`
		}
		if status.NoSecurity {
			line.Detail += "; it lacks Debian's security updates"
		}
		failed := status.Failure != "" && (overdue || status.NoSecurity)
		if failed {
			line.Detail += "; " + safetext.Line(status.Failure, 1000)
		}
		if status.BootFailure != "" {
			line.Detail += "; a newer one does not boot: " + safetext.Line(status.BootFailure, 1000)
		}
		if overdue || status.NoSecurity || status.BootFailure != "" {
			line.Remedy = facts.UpdateImage
		}
		ages = append(ages, line)
	}
	if ages == nil {
		return []ImageAge{{Name: "image", Detail: "not built yet"}}
	}
	return ages
}

func days(d time.Duration) string {
	if n := d / units.Day; n != 1 {
		return fmt.Sprintf("%d days", n)
	}
	return "1 day"
}
