package mirror

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// maxNotices bounds the notices that wait for a command to show them.
const maxNotices = 100

// Notices returns what the user has not been told yet.
func (m *Mirror) Notices() []facts.Fact {
	m.noticesMu.Lock()
	defer m.noticesMu.Unlock()
	notices := m.notices
	m.notices = nil
	return notices
}

func (m *Mirror) notify(fact facts.Fact) {
	m.noticesMu.Lock()
	defer m.noticesMu.Unlock()
	text := fact.Message().Text
	if len(m.notices) < maxNotices && !slices.ContainsFunc(m.notices, func(n facts.Fact) bool { return n.Message().Text == text }) {
		m.notices = append(m.notices, fact)
	}
}

// warn turns an error from a sync into a notice. It does nothing if err is nil.
func (m *Mirror) warn(err error) {
	if err != nil && m.life.Err() == nil {
		m.notify(facts.Urgent{Fact: facts.Problem{Err: explain(err)}})
	}
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	diskFull := errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
	return facts.Error(facts.CopyFailed{Cause: status.Convert(err).Message(), Remedy: hint.Of(err), DiskFull: diskFull})
}
