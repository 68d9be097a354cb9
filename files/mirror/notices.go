package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// maxNotices bounds the notices that wait for a command to show them.
const maxNotices = 100

// Notices returns what the user has not been told yet.
func (m *Mirror) Notices() []*api.Notice {
	m.noticesMu.Lock()
	defer m.noticesMu.Unlock()
	notices := m.notices
	m.notices = nil
	return notices
}

func (m *Mirror) notify(text, remedy string) {
	m.noticesMu.Lock()
	defer m.noticesMu.Unlock()
	if len(m.notices) < maxNotices && !slices.ContainsFunc(m.notices, func(n *api.Notice) bool { return n.GetText() == text }) {
		m.notices = append(m.notices, &api.Notice{Text: text, Hint: remedy, Urgent: true})
	}
}

// warn tells of a failure to bring the two sides together, if there was one.
func (m *Mirror) warn(err error) {
	if err != nil && m.life.Err() == nil {
		err = explain(err)
		m.notify(err.Error(), hint.Of(err))
	}
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	remedy := "mend that, and the next fend command completes the copy"
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		remedy = "free some space on the disk that holds the project, and the next fend command completes the copy"
	}
	return hint.Wrap(fmt.Errorf("node_modules is not the same on the host and in the sandbox: %s", describe(err)), "%s", cmp.Or(hint.Of(err), remedy))
}

func describe(err error) string { return safetext.Line(status.Convert(err).Message(), 400) }

// listed names the first of some paths, and counts the rest.
func listed(paths []string) string {
	text := safetext.Line(paths[0], 200)
	if len(paths) > 1 {
		text += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return text
}
