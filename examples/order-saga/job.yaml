kind: site_data
key: stock-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: job
name: fulfil
title: Reserve the stock, wait for the payment, and ship; or else release the stock
trigger: {type: event, event_type: saga.order.created}
labels: {order: "{{ event.getData().id }}"}
cancel_on:
  - {event_type: saga.order.cancelled, match: {id: "{{ event.getData().id }}"}}
actions:
  - name: reserve
    type: http_request
    method: PUT
    url: "{{ siteData.get('stock-url') }}/holds/{{ event.getData().id }}"
    retries: 3
  - name: paid
    type: wait_for_event
    event_type: saga.payment.succeeded
    match: {order_id: "{{ event.getData().id }}"}
    timeout: "{{ event.getData().seconds_to_pay | default(3600) }}"
    look_back: 600
  - name: ship
    type: http_request
    method: POST
    url: "{{ siteData.get('stock-url') }}/parcels"
    json: {order: "{{ event.getData().id }}", receipt: "{{ runData.get('paid').data.receipt }}"}
    retries: 3
on_error:
  - &release
    name: release-after-failure
    type: http_request
    method: DELETE
    url: "{{ siteData.get('stock-url') }}/holds/{{ event.getData().id }}"
    accept_status: "2**,404"
    retries: 3
on_cancel:
  - {<<: *release, name: release}
