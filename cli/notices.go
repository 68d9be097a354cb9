package cli

import (
	"slices"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/browser"
)

// maxWaiting bounds the notices that wait. It is more than the helper sends to one command.
const maxWaiting = 200

// notice shows a notice about a running command, or keeps it for later, as its timing says.
func (s *session) notice(notice *api.Notice) {
	switch notice.GetTiming() {
	case api.Notice_TIMING_NOW:
		s.say.tell(notice)
	case api.Notice_TIMING_SUMMARY:
		s.say.summaryParts = append(s.say.summaryParts, notice.GetText())
	default:
		if len(s.waiting) < maxWaiting {
			s.waiting = append(s.waiting, notice)
		}
		s.showWaiting()
	}
}

func (s *session) fullScreen() bool {
	return s.say.terminal && s.Terminal != nil && s.Terminal.FullScreen()
}

func (s *session) showWaiting() {
	if len(s.waiting) > 0 && !s.fullScreen() {
		s.say.notices(s.waiting...)
		s.waiting = nil
	}
}

// show passes on the command's output. Waiting notices follow if the command has left full-screen mode.
func (s *session) show(output *api.Output) {
	errors := output.GetStderr()
	if s.Stdio.GetStderr() == api.Stdio_KIND_STDOUT {
		errors = output.GetStdout()
	}
	if len(output.GetStdout())+len(output.GetStderr())+len(output.GetTerminal()) > 0 {
		s.say.endProgress()
	}
	s.Handle(output)
	s.advise(s.hostOnly.Scan(errors))
	s.advise(s.hostOnly.Scan(output.GetTerminal()))
	s.showWaiting()
}

func (s *session) advise(advice string) {
	if advice != "" {
		s.notice(&api.Notice{Text: advice, Timing: api.Notice_TIMING_CAN_WAIT})
	}
}

// endNotices shows the waiting notices that still matter once the command has ended.
func (s *session) endNotices() {
	s.say.endProgress()
	s.waiting = slices.DeleteFunc(s.waiting, func(n *api.Notice) bool { return n.GetTiming() == api.Notice_TIMING_WHILE_RUNNING })
	s.advise(s.hostOnly.End())
	s.say.notices(s.waiting...)
}

// open starts the host's browser, and shows the address if that fails.
func (s *session) open(page *api.Page, work *sync.WaitGroup) {
	say := &printer{to: s.say.to}
	work.Go(func() {
		if err := browser.OpenChecked(page.GetUrl(), string(page.GetSearchPath())); err != nil {
			say.tell(&api.Notice{Text: "could not " + err.Error() + "; open this page yourself:", Url: page.GetUrl(), Urgent: true})
		}
	})
}
