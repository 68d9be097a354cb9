package facts

import "fmt"

// The URL of each fact in this file is safe to print.

func pageNotOpened(url, why string) Message {
	text := "did not open a page, since " + why
	if url != "" {
		text += ":"
	}
	return Message{Text: text, URL: url, Timing: CanWait}
}

// PageRequestRefused is a request for a page that is malformed, or one too many. URL may be empty.
type PageRequestRefused struct {
	URL string
	Err error
}

func (f PageRequestRefused) Message() Message { return pageNotOpened(f.URL, f.Err.Error()) }

// PagePortNotForwarded is a page on localhost that the command does not serve.
type PagePortNotForwarded struct {
	URL  string
	Port uint16
}

func (f PagePortNotForwarded) Message() Message {
	return pageNotOpened(f.URL, fmt.Sprintf("port %d is not one that this command has on the host", f.Port))
}

// PageDenied is a page whose host has a deny rule.
type PageDenied struct{ URL, Rule string }

func (f PageDenied) Message() Message {
	return pageNotOpened(f.URL, fmt.Sprintf("you have the rule %q", f.Rule))
}

// PageUnanswered is a page whose question timed out.
type PageUnanswered struct{ URL string }

func (f PageUnanswered) Message() Message { return pageNotOpened(f.URL, "nobody answered") }

// PageAfterRefusal is a page that the user is not asked about, since they did not agree to the one before.
type PageAfterRefusal struct{ URL string }

func (f PageAfterRefusal) Message() Message {
	return pageNotOpened(f.URL, "this command's last one got no yes")
}

// PageNeedsUser is a page that nobody could be asked about. It is urgent, since a login cannot go on without it.
type PageNeedsUser struct{ URL string }

func (f PageNeedsUser) Message() Message {
	return Message{Text: "the command wants to open this page, and nobody can be asked:", URL: f.URL, Urgent: true}
}
