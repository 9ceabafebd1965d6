package load

import "github.com/cordon/cordon/internal/policy"

// All of these need trust. A smaller record hides actions, a transcript keeps what the user may not want
// kept, and another label takes a run out of the reach of `kill --label`.
func recordKeys() []key {
	type P = policy.Policy
	return []key{
		{name: "label", example: `"nightly"`, parse: parseName, field: func(p *P) any { return &p.Label },
			usage: "put the run in the group `NAME`, to be read as one timeline or stopped together"},
		{name: "transcripts", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Record.Transcripts },
			usage: "also record the streams, the exchanges with the model's host and the traffic through shared ports"},
		{name: "transcript-host", shape: words, example: `["llm.example.com:443"]`, parse: checked(policy.CheckHost),
			field: func(p *P) any { return &p.Record.TranscriptHosts },
			usage: "with --transcripts, decrypt and record the exchanges with `HOST[:PORT]`, the model's"},
		{name: "tripwire", shape: words, example: `["aws", "DEPLOY_TOKEN"]`, parse: checked(policy.CheckTripwire),
			field: func(p *P) any { return &p.Record.Tripwires },
			usage: "plant the decoy credential `NAME` and record its use: aws, github, netrc, npm or a VARIABLE"},
		{name: "record-size", example: `"1G"`, parse: quantity(parseRecordSize), fallback: int64(policy.DefaultRecordSize),
			field: func(p *P) any { return &p.Record.Size },
			usage: "bound the run's record to `SIZE`, or none"},
		{name: "record-complete", shape: toggle, example: "true", parse: parseToggle, field: func(p *P) any { return &p.Record.Complete },
			usage: "stop the run rather than leave an event out of its record"},
	}
}

func parseRecordSize(text string) (int64, error) {
	size, err := policy.ParseSize(text)
	if err != nil {
		return 0, err
	}
	return size, policy.CheckRecordSize(size)
}
