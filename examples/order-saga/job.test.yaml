name: a paid order is shipped
site_data: {stock-url: https://stock.example}
event: {data: {id: 1234}}
events:
  - {type: saga.payment.succeeded, data: {order_id: 99, receipt: R-6}, after: 30}
  - {type: saga.payment.succeeded, data: {order_id: 1234, receipt: R-7}, after: 60}
responses: [{url: "https://stock.example/*"}]
expect:
  status: success
  requests: [{action: reserve}, {action: ship, json: {order: 1234, receipt: R-7}}]
---
name: a payment that came before its order counts
site_data: {stock-url: https://stock.example}
event: {data: {id: 1234}}
events: [{type: saga.payment.succeeded, data: {order_id: 1234, receipt: R-7}, after: -60}]
responses: [{url: "https://stock.example/*"}]
expect: {status: success}
---
name: an order that is not paid in an hour releases its stock
site_data: {stock-url: https://stock.example}
event: {data: {id: 1234}}
wait: 3600
responses: [{url: "https://stock.example/*"}]
expect:
  error: {action: paid, code: timeout}
  requests: [{method: PUT}, {method: DELETE, url: "https://stock.example/holds/1234"}]
---
name: a cancelled order releases its stock
site_data: {stock-url: https://stock.example}
event: {data: {id: 1234}}
events: [{type: saga.order.cancelled, data: {id: 1234}, after: 60}]
responses: [{url: "https://stock.example/*"}]
expect:
  status: cancelled
  requests: [{method: PUT}, {method: DELETE, url: "https://stock.example/holds/1234"}]
