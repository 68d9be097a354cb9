// Package doctor serves `fend doctor` with [Service.Doctor], and `fend setup` with [Service.Setup].
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
)

// A Service checks and prepares the host.
type Service struct {
	Paths     api.Paths
	Programs  programs.Dir
	Callers   *caller.Resolver
	Cache     *cache.Cache
	Sandboxes *sandbox.Manager
	Tools     *tools.Store
}

// Doctor checks what fend needs of the host.
func (s *Service) Doctor(ctx context.Context, req *api.DoctorRequest) (*api.DoctorResponse, error) {
	// A folder that cannot be a project is no fault of the host.
	c, _ := s.Callers.Locate(req.GetCaller())
	response := &api.DoctorResponse{Ready: true}
	own := func(name, detail string, err error) {
		check := &api.Check{Group: "fend", Name: name, Met: err == nil, Detail: wire.Text(detail)}
		if err != nil {
			check.Detail, check.Remedy, response.Ready = wire.Text(err.Error()), wire.Text(hint.Of(err)), false
		}
		response.Checks = append(response.Checks, check)
	}

	_, err := os.Stat(s.Programs.Agent(runtime.GOARCH))
	own("programs", fmt.Sprintf("version %s, in %s", api.Version, s.Programs), programs.Reinstall(err))
	wanted, err := s.Callers.SandboxRequest(c, req.GetIsolation(), nil)
	own("settings", "no mistakes", err)
	if wanted.Isolation == "" {
		wanted.Isolation = sandbox.IsolationAuto
	}
	free, err := s.checkSpace()
	own("disk space", free, err)
	for _, age := range s.Sandboxes.ImageAges(wanted) {
		m := age.Message()
		response.Checks = append(response.Checks, &api.Check{
			Group: "fend", Name: age.Name(), Met: m.Remedy == "", Optional: true, Detail: wire.Text(m.Text), Remedy: m.Remedy,
		})
	}
	own("layers", "none is damaged", s.checkLayers(ctx))

	drivers := sandbox.HostDrivers(s.Programs, sandbox.WithoutProject(c.Env, c.Root))
	chosen, _, err := drivers.Choose(wanted.Isolation)
	var detail string
	if err == nil {
		detail = fmt.Sprintf("%s takes the %s driver", wanted.Isolation, chosen.Info().Name)
	}
	own("isolation", detail, err)

	for _, driver := range []vmm.Driver{drivers.VM, drivers.Process} {
		if driver == nil {
			continue
		}
		for _, need := range driver.Needs() {
			check := &api.Check{
				Group: driver.Info().Name, Name: need.Name, Met: need.Met, Detail: wire.Text(need.Detail),
				Optional: need.Optional || (err == nil && driver.Info().Name != chosen.Info().Name),
			}
			if !need.Met {
				check.Remedy = need.Remedy
			}
			response.Checks = append(response.Checks, check)
		}
	}
	return response, nil
}

func (s *Service) checkLayers(ctx context.Context) error {
	damage, err := s.Sandboxes.Verify(ctx)
	ofTools, toolsErr := s.Tools.Verify(ctx)
	var found []string
	for _, d := range append(damage, ofTools...) {
		found = append(found, d.String())
	}
	if len(found) > 0 {
		return hint.Wrap(errors.New(strings.Join(found, "; ")), facts.RunSetup)
	}
	return cmp.Or(err, toolsErr)
}

func (s *Service) checkSpace() (string, error) {
	// The image, and the copy that the process driver unpacks.
	needed := 2 * units.GB
	if len(s.Cache.List()) > 0 {
		needed = 100 * units.MB
	}
	dir := s.Paths.Cache
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		dir = s.Paths.Home
		if err := unix.Statfs(dir, &stat); err != nil {
			return "", err
		}
	}
	free := int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // Bsize is narrower on macOS
	detail := fmt.Sprintf("%.1f GB free in %s", float64(free)/float64(units.GB), dir)
	if free < needed {
		return "", hint.Wrap(fmt.Errorf("only %s", detail), "%s", facts.FreeSpace(needed))
	}
	return detail, nil
}
