package facts

// PageNotOpened is a page that a command asked for in vain. URL is empty if it is not fit to show.
type PageNotOpened struct {
	URL string
	Why error
}

func (f PageNotOpened) Message() Message {
	text := "did not open a page, since " + f.Why.Error()
	if f.URL != "" {
		text += ":"
	}
	return Message{Text: text, URL: f.URL, Timing: CanWait}
}

// PageNeedsUser is a page that nobody could be asked about. It is urgent, since a login cannot go on without it.
type PageNeedsUser struct{ URL string }

func (f PageNeedsUser) Message() Message {
	return Message{Text: "the command wants to open this page, and nobody can be asked:", URL: f.URL, Urgent: true}
}
