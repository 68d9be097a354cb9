package sandbox

import (
	"context"
	"errors"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image"
)

// A trialError is the failure to boot of an image that is on trial.
type trialError struct {
	error
	image cache.Info
}

func (e trialError) Unwrap() error { return e.error }

// markIfImageOnTrial marks the error of a boot if the image may be its cause.
func (in *instance) markIfImageOnTrial(err error) error {
	if in.image.State != cache.OnTrial {
		return err
	}
	return trialError{err, in.image.Info}
}

// bootWithFallback boots the sandbox, with the previous image if a new one does not boot. The caller holds opLock.
func (s *sandbox) bootWithFallback(ctx context.Context, req Request, chooseTools toolChooser) (*instance, error) {
	boot := func() (*instance, error) {
		in, err := s.boot(ctx, req, chooseTools)
		if vmm.Crashed(err) {
			// An emulated VM sometimes crashes as its CPUs start. No command has run yet, so it is safe to
			// try again.
			return s.boot(ctx, req, chooseTools)
		}
		return in, err
	}
	req.keepTemp, s.restarting = s.restarting, false
	in, err := boot()
	if trial, ok := errors.AsType[trialError](err); ok && ctx.Err() == nil {
		// Try the previous image before giving the disk up for lost: perhaps only the new kernel cannot mount it.
		req.previousImage = true
		if in, err = boot(); errors.Is(err, image.ErrNoPrevious) {
			return nil, trial
		} else if err == nil && in.image.ID != trial.image.ID {
			cache.Notify(req.Report, facts.ImageRejected{Err: trial})
			s.warnOf(image.Reject(s.Cache, trial.image, trial))
		}
	}
	if err != nil {
		return nil, err
	}
	onTrial := in.image.State == cache.OnTrial
	if onTrial {
		s.warnOf(image.Confirm(s.Cache, in.image.Info))
	}
	if onTrial || req.keepTemp {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inBackground(func(context.Context) { s.reclaimLayers() })
	}
	return in, nil
}

func (m *Manager) warnOf(err error) {
	if err != nil {
		m.Logger.Warn("the image's trial is not recorded", "error", err)
	}
}
