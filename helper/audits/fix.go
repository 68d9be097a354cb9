package audits

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/fix"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
)

// Fix answers each step of `fend audit --fix`. The client runs the package manager between two steps.
func (s *Service) Fix(stream api.Helper_FixServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetStep() == api.FixRequest_STEP_UNDO {
		return s.undoLostFix(stream, first.GetAudit().GetCaller())
	}
	before, err := s.auditProject(stream.Context(), first.GetAudit())
	if err != nil {
		return err
	}
	edits, plan, err := planFix(before, first)
	if err != nil {
		return err
	}
	if err := stream.Send(plan); err != nil || len(edits) == 0 {
		return err
	}
	if next, err := stream.Recv(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil || next.GetStep() != api.FixRequest_STEP_APPLY {
		return err
	}
	last, err := s.applyFix(stream, first.GetAudit(), before, edits)
	if err != nil {
		return err
	}
	return stream.Send(last)
}

func planFix(before *projectAudit, req *api.FixRequest) ([]fix.Edit, *api.FixResponse, error) {
	plan := &api.FixResponse{Audit: before.response}
	chosen := slices.DeleteFunc(slices.Clone(before.upgrades), func(u fix.Upgrade) bool {
		return u.To == "" || (u.Breaking && !req.GetBreaking()) || (u.Prerelease && !req.GetPrerelease() && !before.rules.IncludePrerelease)
	})
	if len(chosen) == 0 {
		return nil, plan, nil
	}
	if before.project.Obstacle != nil {
		return nil, nil, before.project.Obstacle
	}
	edits := before.project.Edits(chosen)
	for _, e := range edits {
		plan.Edits = append(plan.Edits, &api.ManifestEdit{File: wire.Text(e.File), Keys: e.Keys, From: e.From, To: e.To})
	}
	plan.Argv, plan.Dir = before.project.Command(), filepath.Join(before.root, before.project.Dir)
	return edits, plan, nil
}

func (s *Service) openJournal(root string) (*fix.Journal, error) {
	if _, err := s.State.Update(root, nil); err != nil {
		return nil, err
	}
	return fix.OpenJournal(root, s.State.Dir(root))
}

// applyFix returns the last response, once the files are either kept or put back.
func (s *Service) applyFix(stream api.Helper_FixServer, req *api.AuditRequest, before *projectAudit, edits []fix.Edit) (*api.FixResponse, error) {
	journal, err := s.openJournal(before.root)
	if err != nil {
		return nil, err
	}
	defer journal.Close()
	if err := journal.Apply(before.project, edits); err != nil {
		return nil, err
	}
	_ = stream.Send(&api.FixResponse{}) // if this fails, so does Recv
	if next, _ := stream.Recv(); next.GetStep() != api.FixRequest_STEP_KEEP {
		s.AwaitCommand(before.root, before.project.Command())
		return &api.FixResponse{}, journal.Undo()
	}
	after, err := s.auditProject(stream.Context(), &api.AuditRequest{Caller: req.GetCaller()})
	if err == nil {
		err = newMalware(before.findings, after.findings)
	}
	if err == nil {
		err = journal.Keep()
	}
	if err == nil {
		return &api.FixResponse{Audit: after.response}, nil
	}
	if undoErr := journal.Undo(); undoErr != nil {
		return nil, errors.Join(undoErr, err)
	}
	return nil, fmt.Errorf("%w\nthe fix was undone, and the files are as they were", err)
}

func newMalware(before, after []audit.Finding) error {
	known := map[lockfile.Package]bool{}
	for _, f := range before {
		known[f.Package] = true
	}
	for _, f := range after {
		if f.Severity == audit.Malware && !known[f.Package] {
			return hint.Wrap(fmt.Errorf("the upgrades would bring in %s, which is malware: %s", f.Package, f.Link), "upgrade by hand, to exact versions")
		}
	}
	return nil
}

func (s *Service) undoLostFix(stream api.Helper_FixServer, from *api.Caller) error {
	c, err := s.Callers.Locate(from)
	if err != nil {
		return err
	}
	journal, err := s.openJournal(c.Root)
	if err != nil {
		return err
	}
	defer journal.Close()
	if err := journal.Undo(); err != nil {
		return err
	}
	return stream.Send(&api.FixResponse{})
}
