kind: site_data
key: customer-crm-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: connection
name: customer-crm
url: "{{ siteData.get('customer-crm-url') }}/v2"
rate: {limit: 10, per_seconds: 1}
---
kind: job
name: crm-sync
title: Send each change of a customer to the CRM, in order
trigger: {type: record, entity: customer, events: [created, updated]}
concurrency: {limit: 1, key: "{{ event.getRecordId() }}", on_error: hold}
actions:
  - name: push
    type: http_request
    connection: customer-crm
    method: PUT
    url: "/customers/{{ event.getRecordId() }}"
    json: "{{ event.getData() }}"
