package rpc

import (
	"context"
	"errors"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/questions"
)

func (s helperService) Questions(req *api.QuestionsRequest, stream api.Helper_QuestionsServer) error {
	var subscription *questions.Subscription
	if req.GetCommandId() == "" {
		subscription = s.Backend.Questions.SubscribeAll()
	} else {
		subscription = s.Backend.Questions.Subscribe(req.GetCommandId())
	}
	defer subscription.Close()
	ctx, cancel := s.untilStopping(stream.Context())
	defer cancel()
	// An empty response tells a client that from now on it will be asked.
	if err := stream.Send(&api.QuestionsResponse{}); err != nil {
		return err
	}
	for {
		event, err := subscription.Next(ctx)
		if err != nil {
			return err
		}
		q := event.Question
		response := &api.QuestionsResponse{Response: &api.QuestionsResponse_Settled{Settled: q.ID}}
		if !event.Settled {
			response.Response = &api.QuestionsResponse_Asked{Asked: &api.Question{
				Id: q.ID, Kind: string(q.Kind), Project: q.Project, CommandId: q.CommandID, Command: q.Command,
				Process: q.Process, Package: q.Package, Host: q.Host, Port: uint32(q.Port), Deadline: q.Deadline.UnixNano(),
				Url: q.URL, Secret: q.Secret, Request: q.Request, Why: q.Why.String(), SecretFiles: q.SecretFiles, Findings: q.Audit.GetFindings(),
			}}
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

// answers leaves out "deny", which is what any other value comes to.
var answers = map[api.AnswerRequest_Answer]questions.Answer{
	api.AnswerRequest_ANSWER_ONCE:   questions.Once,
	api.AnswerRequest_ANSWER_ALWAYS: questions.Always,
	api.AnswerRequest_ANSWER_NEVER:  questions.Never,
}

func (s helperService) Answer(_ context.Context, req *api.AnswerRequest) (*api.AnswerResponse, error) {
	err := s.Backend.Questions.Answer(req.GetId(), answers[req.GetAnswer()])
	if errors.Is(err, questions.ErrNotPending) {
		return &api.AnswerResponse{}, nil
	}
	return &api.AnswerResponse{Accepted: err == nil}, err
}
