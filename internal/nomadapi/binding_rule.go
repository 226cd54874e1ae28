package nomadapi

import (
	"cmp"

	"github.com/muster/muster/internal/login"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var bindingRuleRoutes = []route.Route{
	{Get: "/v1/acl/binding-rules", Allow: management, Do: bindingRuleList.Serve},
	{Get: "/v1/acl/binding-rule/{id}", Allow: management, Do: viewed(newBindingRuleView, route.Read(readBindingRule))},
	{Put: "/v1/acl/binding-rule", At: route.AuthoritativeRegion, Allow: management, Do: viewed(newBindingRuleView, route.With(putBindingRule))},
	{Put: "/v1/acl/binding-rule/{id}", At: route.AuthoritativeRegion, Allow: management, Do: viewed(newBindingRuleView, route.With(putBindingRule))},
	{Delete: "/v1/acl/binding-rule/{id}", At: route.AuthoritativeRegion, Allow: management, Do: route.Do(deleteBindingRule)},
}

var bindingRuleList = route.List[*model.BindingRule, bindingRuleView]{
	From: route.ByID(store.BindingRules, func(rule *model.BindingRule) model.ID { return rule.ID }),
	View: always(newBindingRuleView),
}

func readBindingRule(r *route.Request, s *store.Snapshot) (*model.BindingRule, error) {
	return identified(r, s, store.BindingRules, "ACL binding rule")
}

// putBindingRule keeps of the old rule the method and the binding, if the body leaves them out.
func putBindingRule(r *route.Request, rule *model.BindingRule) (*model.BindingRule, error) {
	if err := agree(r, &rule.ID, "ACL binding rule ID"); err != nil {
		return nil, err
	}
	now, existing := model.Now(), !rule.ID.IsZero() && !r.Imports()
	old := cmp.Or(store.BindingRules.Get(r.State(), rule.ID), &model.BindingRule{CreateTime: now})
	rule.ID, rule.CreateTime, rule.ModifyTime, rule.Stamp = cmp.Or(rule.ID, model.NewID()), old.CreateTime, now, old.Stamp
	rule.AuthMethod, rule.BindType = cmp.Or(rule.AuthMethod, old.AuthMethod), cmp.Or(rule.BindType, old.BindType)
	if rule.BindType != model.BindManagement {
		rule.BindName = cmp.Or(rule.BindName, old.BindName)
	}
	if err := cmp.Or(rule.Validate(), login.CheckSelector(rule.Selector), login.CheckTemplate(rule.BindName)); err != nil {
		return nil, err
	}
	return rule, writeRow(r, &store.PutBindingRules{Rules: []model.BindingRule{*rule}, Existing: existing}, &rule.Stamp)
}

func deleteBindingRule(r *route.Request) (route.Empty, error) {
	rule, err := readBindingRule(r, r.State())
	if err == nil {
		_, err = r.Write(&store.DeleteBindingRules{IDs: []model.ID{rule.ID}})
	}
	return route.Empty{}, err
}
