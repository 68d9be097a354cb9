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
		return // and silence is a no
	}
	// More than the helper lets one command have open.
	queue := make(chan openQuestion, 1024)
	go func() {
		defer close(queue)
		_ = each(stream.Recv, func(event *api.QuestionsResponse) error {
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
		// It is refused if another came first.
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
	if question.GetKind() == "audit" {
		return askAboutFindings(question.ctx, prompt, question.Question)
	}
	left := time.Until(time.Unix(0, question.GetDeadline())).Round(5 * time.Second)
	wish, always := wording(question.Question)
	prompt.Say(fmt.Sprintf("fend: %s wants to %s\n      during: %s\n      No answer in %d seconds is a no.\n",
		actor(question.GetPackage(), question.GetProcess()), wish, safe(question.GetCommand()), int(left.Seconds())))
	return readAnswer(question.ctx, prompt, always)
}

// wording returns what is asked for, and what "always" covers.
func wording(q *api.Question) (wish, always string) {
	host := endpoint(q.GetHost(), q.GetPort())
	switch q.GetKind() {
	case "secret":
		return fmt.Sprintf("send your secret %s to %s\n      project: %s", safe(q.GetSecret()), host, safe(q.GetProject())), "this project"
	case "registry_write":
		return fmt.Sprintf("write to the registry at %s\n      request: %s\n      project: %s", host, safe(q.GetRequest()), safe(q.GetProject())), "this command"
	}
	return "connect to " + host, "this project"
}

func readAnswer(ctx context.Context, prompt *tty.Prompt, always string) api.AnswerRequest_Answer {
	for {
		prompt.Say("Allow it [o]nce, [a]lways for " + always + ", or [D]eny? ")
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
		case "", "d", "deny", "n", "no":
			return api.AnswerRequest_ANSWER_DENY
		}
	}
}
