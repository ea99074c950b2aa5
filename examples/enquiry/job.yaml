kind: site_data
key: helpdesk-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: site_data
key: model-api-key
value_from_env: MODEL_API_KEY
---
kind: agent
name: triage
provider: openai
model: your-model
base_url: https://models.example/v1  # any server that speaks OpenAI's protocol; leave it out for OpenAI itself
api_key: model-api-key
instructions: You sort the enquiries that a shop gets. Hand over whatever threatens legal action.
output_schema:
  type: object
  required: [team]
  properties:
    team: {type: string, enum: [billing, support]}
escalate: true
---
kind: job
name: route-enquiry
title: Classify an enquiry, and open a ticket with the right team
trigger: {type: event, event_type: shop.enquiry.received}
actions:
  - name: classify
    type: ai_agent
    agent: triage
    instructions: Name the team that should answer.
    data: {text: "{{ event.getData().text }}"}
  - name: open-ticket
    type: http_request
    method: POST
    url: "{{ siteData.get('helpdesk-url') }}/teams/{{ runData.get('classify').result.team }}/tickets"
    json: "{{ event.getData() }}"
