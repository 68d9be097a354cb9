package rpc

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/variables"
)

type variablesService struct {
	api.UnimplementedVariablesServer
	*Backend
}

func (s variablesService) Update(_ context.Context, req *api.VariablesRequest) (*api.VariableAnswers, error) {
	c, err := s.Callers.Locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	answers := variables.Answers{Pass: req.GetSet().GetPass(), Ignore: req.GetSet().GetIgnore()}
	if len(answers.Pass)+len(answers.Ignore)+len(req.GetForget()) == 0 {
		answers, err = variables.Load(s.State.Dir(c.Root))
	} else if _, err = s.State.Update(c.Root, nil); err == nil {
		answers, err = variables.Update(s.State.Dir(c.Root), answers, req.GetForget())
	}
	return &api.VariableAnswers{Pass: answers.Pass, Ignore: answers.Ignore}, err
}
