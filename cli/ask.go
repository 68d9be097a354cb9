package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/attach"
	"github.com/fend-dev/fend/cli/tty"
	"github.com/fend-dev/fend/internal/wire"
)

// An asker puts a command's questions to the user, one at a time.
type asker struct {
	mu sync.Mutex
	// withdraw has an entry for each open question.
	withdraw map[string]context.CancelFunc
}

type openQuestion struct {
	*api.Question
	// ctx ends when the question needs no answer any more.
	ctx context.Context
}

// follow returns once ctx has ended and the terminal is the command's again.
func (a *asker) follow(ctx context.Context, helper *api.Client, commandID string, session *attach.Session) {
	stream, err := helper.Questions(ctx, &api.QuestionsRequest{CommandId: commandID})
	if err != nil {
		return // the helper takes an unanswered question as a no
	}
	// The queue has room for more questions than the helper lets one command have open.
	queue := make(chan openQuestion, 1024)
	go func() {
		defer close(queue)
		_ = wire.Each(stream.Recv, func(event *api.QuestionsResponse) error {
			if question := event.GetAsked(); question != nil {
				queue <- openQuestion{question, a.open(ctx, question.GetId())}
			} else {
				a.settle(event.GetSettled())
			}
			return nil
		})
		a.interrupt()
	}()
	for question := range queue {
		answer := ask(question, session)
		// The helper ignores this answer if another client has answered first.
		_, _ = helper.Answer(ctx, &api.AnswerRequest{Id: question.GetId(), Answer: answer})
	}
}

func (a *asker) open(ctx context.Context, id string) context.Context {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.withdraw == nil {
		a.withdraw = map[string]context.CancelFunc{}
	}
	ctx, a.withdraw[id] = context.WithCancel(ctx)
	return ctx
}

func (a *asker) settle(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if withdraw := a.withdraw[id]; withdraw != nil {
		withdraw()
		delete(a.withdraw, id)
	}
}

// interrupt answers every open question with a no.
func (a *asker) interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, withdraw := range a.withdraw {
		withdraw()
	}
}

func ask(question openQuestion, session *attach.Session) api.AnswerRequest_Answer {
	if question.ctx.Err() != nil {
		return api.AnswerRequest_ANSWER_DENY
	}
	defer session.Hold()()
	prompt, err := session.Terminal.Prompt(question.ctx)
	if err != nil {
		return api.AnswerRequest_ANSWER_DENY
	}
	defer prompt.Close()
	switch question.GetKind() {
	case "audit":
		return askAboutFindings(question.ctx, prompt, question.Question)
	case "browser":
		return askAboutPage(question.ctx, prompt, question.Question)
	}
	left := time.Until(time.Unix(0, question.GetDeadline())).Round(5 * time.Second)
	request, lines, choices := describeQuestion(question.Question)
	lines = append(lines, "during: "+safe(question.GetCommand()), fmt.Sprintf("No answer in %d seconds is a no.", int(left.Seconds())))
	prompt.Say(fmt.Sprintf("fend: %s wants to %s\n      %s\n", actor(question.GetPackage(), question.GetProcess()), request, strings.Join(lines, "\n      ")))
	return readAnswer(question.ctx, prompt, choices)
}

// askAboutPage names the host last, where no long URL can push it off the screen.
func askAboutPage(ctx context.Context, prompt *tty.Prompt, q *api.Question) api.AnswerRequest_Answer {
	lines := append([]string{safe(q.GetUrl())}, details(q)...)
	prompt.Say(fmt.Sprintf("fend: `%s` wants to open a page\n      %s\nOpen %s in your browser? [y/N] ",
		safe(q.GetCommand()), strings.Join(lines, "\n      "), endpoint(q.GetHost(), q.GetPort())))
	line, err := prompt.Line(ctx)
	if err != nil {
		prompt.Say("\nfend: the question is closed\n")
	}
	if strings.EqualFold(line, "y") || strings.EqualFold(line, "yes") {
		return api.AnswerRequest_ANSWER_ONCE
	}
	return api.AnswerRequest_ANSWER_DENY
}

// describeQuestion returns what the command wants to do, the lines of detail, and the choices that
// come between "once" and "deny".
func describeQuestion(q *api.Question) (request string, lines []string, choices string) {
	host, project := endpoint(q.GetHost(), q.GetPort()), "project: "+safe(q.GetProject())
	switch q.GetKind() {
	case "secret":
		return fmt.Sprintf("send your secret %s to %s", safe(q.GetSecret()), host), append(details(q), project), "[a]lways for this project"
	case "registry_write":
		return "write to the registry at " + host, append(details(q), project), "[a]lways for this command"
	}
	if q.GetWhy() != "" {
		return "do more than download at " + host, details(q), "[a]lways for this project"
	}
	return "connect to " + host, details(q), "[a]lways for this project, ne[v]er"
}

func readAnswer(ctx context.Context, prompt *tty.Prompt, choices string) api.AnswerRequest_Answer {
	for {
		prompt.Say("Allow it [o]nce, " + choices + ", or [D]eny? ")
		line, err := prompt.Line(ctx)
		if err != nil {
			prompt.Say("\nfend: the question is closed\n")
			return api.AnswerRequest_ANSWER_DENY
		}
		switch strings.ToLower(line) {
		case "o", "once", "y", "yes":
			return api.AnswerRequest_ANSWER_ONCE
		case "a", "always":
			return api.AnswerRequest_ANSWER_ALWAYS
		case "v", "never":
			return api.AnswerRequest_ANSWER_NEVER
		case "", "d", "deny", "n", "no":
			return api.AnswerRequest_ANSWER_DENY
		}
	}
}
