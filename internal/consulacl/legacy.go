package consulacl

// UpgradeRules rewrites the rules of a legacy token, from before Consul 1.4, so that they grant the same.
// In those every name is a prefix, and a word such as key_prefix means nothing.
func UpgradeRules(legacy string) (string, error) {
	policy, err := Parse(legacy)
	if err != nil {
		return "", err
	}
	var rules []Rule
	for _, rule := range policy {
		if !rule.Prefix {
			rule.Prefix = !rule.Resource.single()
			rules = append(rules, rule)
		}
	}
	return NewPolicy(rules...).HCL(), nil
}
