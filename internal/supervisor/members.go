package supervisor

// agentCensus lets the runs that an agent measures at one time share a pass over the machine.
var agentCensus census

// Processes lists the run's living processes. It reads the journal, and so does not trouble the supervisor.
func (r *Run) Processes() ([]int, error) {
	e, found, err := r.client.journal.read(r.ID())
	if !found {
		return nil, err
	}
	members := tree{census: &agentCensus, tag: e.Tag}
	members.follow(e.Leader)
	living, _ := members.look()
	return living, nil
}
