name: an outage uses no retry, and fails nothing
site_data: {customer-crm-url: https://crm.example}
record: {id: c-1, data: {plan: monthly}}
responses:
  - {action: push, status: 503, times: 6}
  - {action: push, error: connection refused}
  - {action: push, status: 204}
expect:
  status: success
  results: {push: {responseCode: 204}}
---
name: a refusal is the request's own, and fails it
site_data: {customer-crm-url: https://crm.example}
record: {id: c-1, data: {plan: unheard-of}}
responses:
  - {action: push, status: 422}
expect:
  error: {code: http_status}
  requests:
    - {method: PUT, url: https://crm.example/v2/customers/c-1, json: {plan: unheard-of}}
---
name: ten minutes into an outage, the batch still waits
wait: 600
site_data: {customer-crm-url: https://crm.example}
record: {id: c-1, data: {plan: monthly}}
responses:
  - {action: push, status: 503}
expect:
  status: running
