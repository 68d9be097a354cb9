package helper

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/variables"
)

type variablesService struct {
	api.UnimplementedVariablesServer
	server *server
}

func (v variablesService) Update(_ context.Context, req *api.VariablesRequest) (*api.VariableAnswers, error) {
	s := v.server
	leave, err := s.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return nil, err
	}
	defer leave()
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	answers := variables.Answers{Pass: req.GetSet().GetPass(), Ignore: req.GetSet().GetIgnore()}
	if len(answers.Pass)+len(answers.Ignore)+len(req.GetForget()) == 0 {
		answers, err = variables.Load(s.state.Dir(c.Root))
	} else if _, err = s.state.Update(c.Root, nil); err == nil {
		answers, err = variables.Update(s.state.Dir(c.Root), answers, req.GetForget())
	}
	return &api.VariableAnswers{Pass: answers.Pass, Ignore: answers.Ignore}, err
}
