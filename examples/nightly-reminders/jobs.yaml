kind: site_data
key: reminders-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: entity
name: invoice
indexes: [[status, number]]
---
kind: job
name: nightly-reminders
title: Each night, send the overdue invoices to the reminder service, two at a time
trigger:
  type: schedule
  cron: "0 3 * * *"
  timezone: Europe/Vienna
  source: {type: query, entity: invoice, criteria: {status: overdue}, order: number}
  batch_size: 2
  input_as_list: true
  wrap_up_job: report-reminders
actions:
  - name: remind
    type: http_request
    method: POST
    url: "{{ siteData.get('reminders-url') }}/reminders"
    json:
      invoices: "{{ event.getData().records | map(attribute='data.number') | list }}"
    retries: 3
---
kind: job
name: report-reminders
title: Tell the accounts team how the night went
trigger: {type: job}
actions:
  - name: report
    type: send_email
    to: accounts@example.com
    subject: "Reminders: {{ event.getData().total_batches }} batches, {{ event.getData().errors }} errors"
    body: "<p>Run {{ event.getData().id }} is done.</p>"
