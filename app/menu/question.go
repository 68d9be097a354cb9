package menu

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/api"
)

const (
	maxQuestions = 10
	maxFindings  = 6
	maxDetail    = 120
	detailIndent = "      "
)

// A Prompt is a question in the words of both its dialog and its submenu.
type Prompt struct {
	// Headline comes first and says what would be allowed, so that no name
	// which a sandbox made up can pose as it.
	Headline string
	Details  []string
	// Grants are the answers other than Deny, narrowest first.
	Grants []Grant
}

// A Grant is a way of saying yes.
type Grant struct {
	Title  string
	Answer api.AnswerRequest_Answer
}

// Deny is the title of the answer that every question has.
const Deny = "Deny"

// PromptFor words q, for a user with the given home folder.
func PromptFor(q *api.Question, home string) Prompt {
	once := Grant{"Allow Once", api.AnswerRequest_ANSWER_ONCE}
	p := Prompt{
		Headline: headline(q, maxWholeHost),
		Details: []string{
			"Project: " + tail(abbreviate(q.GetProject(), home), maxDetail),
			"Command: " + line(q.GetCommand(), maxDetail),
		},
		Grants: []Grant{once, {"Always for This Project", api.AnswerRequest_ANSWER_ALWAYS}},
	}
	if q.GetPackage() != "" {
		p.Details = append(p.Details, "Package: "+short(q.GetPackage()))
	}
	if q.GetProcess() != "" {
		p.Details = append(p.Details, "Process: "+short(q.GetProcess()))
	}
	if files := q.GetSecretFiles(); len(files) > 0 {
		p.Details = append(p.Details, "The command has read: "+line(strings.Join(files, ", "), maxDetail))
	}
	if q.GetRequest() != "" {
		p.Details = append(p.Details, "Request: "+line(q.GetRequest(), maxDetail))
	}
	if q.GetWhy() != "" {
		p.Details = append(p.Details, "Reason: "+line(q.GetWhy(), maxDetail))
	}
	switch q.GetKind() {
	case "network", "secret":
	case "registry_write":
		p.Grants[1].Title = "Always for This Command"
	case "browser":
		p.Details = append(p.Details, "Page: "+line(q.GetUrl(), maxDetail))
		p.Grants = []Grant{{"Open Page", once.Answer}}
	case "audit":
		for _, finding := range bounded(q.GetFindings(), maxFindings, findingLabel) {
			p.Details = append(p.Details, finding.Title)
		}
		p.Grants = []Grant{{"Install Anyway", once.Answer}}
	default:
		// A newer helper asked this. The app cannot explain the question, so it offers only Deny.
		p.Grants = nil
	}
	return p
}

// Text is the whole prompt, for a dialog. It is wrapped, or a long host could
// push its own end and the buttons off the screen.
func (p Prompt) Text() string {
	lines := append(wrap(p.Headline, ""), "")
	for _, detail := range p.Details {
		lines = append(lines, wrap(detail, detailIndent)...)
	}
	return strings.Join(lines, "\n")
}

func headline(q *api.Question, hostLimit int) string {
	host := tail(endpoint(q.GetHost(), q.GetPort()), hostLimit)
	switch q.GetKind() {
	case "network":
		if q.GetWhy() != "" {
			return "Allow more than downloads at " + host + "?"
		}
		return "Connect to " + host + "?"
	case "secret":
		return fmt.Sprintf("Send your secret %s to %s?", short(q.GetSecret()), host)
	case "registry_write":
		return "Write to the registry at " + host + "?"
	case "browser":
		return "Open " + host + " in your browser?"
	case "audit":
		return "Install packages with known problems?"
	}
	return "A question that needs a newer version of this app"
}

func findingLabel(f *api.Finding) Item {
	return label("", line(fmt.Sprintf("%s (%s): %s", short(f.GetPackage()+"@"+f.GetVersion()), f.GetSeverity(), f.GetSummary()), maxDetail))
}

func questionsItem(s State) Item {
	title := count(len(s.Questions), "Question Is", "Questions Are") + " Waiting"
	return submenu("questions", title, bounded(s.Questions, maxQuestions, func(q *api.Question) Item {
		prompt := PromptFor(q, s.Home)
		answer := Action{Verb: Answer, Object: q.GetId()}
		items := append(paragraph(detailIndent, prompt.Details...), separator, command(Deny, answer))
		for _, grant := range prompt.Grants {
			answer.Answer = grant.Answer
			items = append(items, command(grant.Title, answer))
		}
		return submenu("question "+q.GetId(), headline(q, maxHost), items)
	}))
}
