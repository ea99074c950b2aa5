AGENT = "kind: agent\nname: triage\nprovider: openai\nmodel: small\napi_key: model-key\n"
JOB = "kind: job\nname: j\ntrigger: {type: job}\nactions:\n  - {name: a, type: ai_agent, agent: triage}\n"


def test_a_job_finds_its_agent_among_the_files(check):
    [finding] = check({"job.yaml": JOB})[1]
    assert "no agent 'triage'" in finding
    assert check({"agent.yaml": AGENT})[1] == []


def test_a_faulty_output_schema_has_its_line(check):
    [finding] = check({"agent.yaml": AGENT + "output_schema:\n  type: text\n"})[1]
    assert finding.startswith("agent.yaml:7 error output_schema.type: is not a usable JSON Schema")
