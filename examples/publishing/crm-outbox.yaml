kind: site_data
key: sales-crm-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: site_data
key: sales-crm-secret
value_from_env: CRM_CLIENT_SECRET
---
# What the CRM has yet to hear of can be queried: the records whose status is pending.
kind: entity
name: crm-outbox
---
kind: job
name: queue-for-crm
title: Note each published article in the outbox
trigger: {type: operation, name: content.publish}
actions:
  - name: note
    type: create_record
    entity: crm-outbox
    data: {title: "{{ event.getData().title }}", status: pending}
    fire_events: true
---
kind: job
name: deliver-to-crm
title: Tell the CRM, and mark the entry as sent
trigger: {type: record, entity: crm-outbox, events: [created]}
actions:
  - name: tell
    type: http_request
    method: POST
    url: "{{ siteData.get('sales-crm-url') }}/articles"
    auth:
      type: oauth2
      token_url: "{{ siteData.get('sales-crm-url') }}/token"
      client_id: hookline
      client_secret: "{{ siteData.get('sales-crm-secret') }}"
    json: {title: "{{ event.getData().title }}"}
    retries: 10
  - name: mark
    type: update_record
    source: event
    data: {status: sent}
    fire_events: true
