kind: job
name: member-sync
title: Keep the CRM's address of each active member current
trigger: {type: record, entity: member, events: [created, updated], fields: [email]}
conditions:
  - criteria: {status: active}
actions:
  - name: update-crm
    type: http_request
    method: PUT
    url: "{{ siteData.get('crm-url') }}/contacts/{{ event.getRecordId() }}"
    headers:
      Authorization: "Bearer {{ siteData.get('crm-api-key') }}"
    json:
      email: "{{ event.getRecord().data.email }}"
