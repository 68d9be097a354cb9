package sandbox

import (
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm/image"
)

// ImageAges describes the images that a request would use. Its Config may be nil.
func (m *Manager) ImageAges(req Request) (ages []facts.ImageAge) {
	var maxAge time.Duration
	var opts image.Options
	if req.Config != nil {
		maxAge, opts.Packages = req.Config.Host.ImageRefresh, packagesOf(req)
	}
	for _, status := range image.Statuses(m.Cache, opts) {
		age := max(time.Since(status.Checked), 0)
		ages = append(ages, facts.ImageAge{
			Checked: status.Checked, Age: age, Overdue: maxAge > 0 && age >= maxAge, RefreshOff: maxAge == 0 && req.Config != nil,
			Extended: status.Extended, NoSecurity: status.NoSecurity,
			Failure: status.Failure, FailedAt: status.FailedAt, BootFailure: status.BootFailure,
		})
	}
	if ages == nil {
		return []facts.ImageAge{{NotBuilt: true}}
	}
	return ages
}
