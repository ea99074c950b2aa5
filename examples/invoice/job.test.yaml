name: the invoice is mailed
files:
  /brand/logo.svg: {file: logo.svg}
event:
  data:
    {number: R-7, date: "2031-01-31", customer: Ada, email: ada@example.com, lines: [{title: Rope, quantity: 3, price: 19.99}]}
expect:
  files: [{name: invoice.pdf, content_type: application/pdf}]
  mail: [{to: ada@example.com, subject: Invoice R-7, attachments: [invoice.pdf]}]
---
name: a price that is no number sends nothing
event:
  data:
    {number: R-8, date: "2031-01-31", customer: Ada, email: ada@example.com, lines: [{title: Rope, quantity: 3, price: "19,99"}]}
expect:
  error: {action: invoice, code: template}
  mail: []
