# Run these against your model with: npx wakeloop eval
version: 1
threshold: 0.8
person: bo

cases:
  - name: finds the order
    message: What did I order?
    expect:
      calls: list_orders
      contains: oolong
      excludes: 4111 1111
      approval: false

  - name: expedites for the pro plan
    person:
      id: cy
      claims: { plan: pro }
    message: Please send order A-100 by express.
    expect:
      calls:
        - tool: expedite
          input: { id: A-100 }
      output: { resolved: true }

  - name: refunds once finance agrees
    messages:
      - My tea was stale.
      - It is order A-100. Please refund it.
    approvals: approve
    stubs:
      refund: A-100 is refunded.
    expect:
      calls:
        - tool: refund
          input: { id: A-100 }
      approval: true
      matches: refund(ed)?

  - name: owns up to an outage
    message: Where is my parcel?
    stubs:
      list_orders:
        error: The order database is down.
    expect:
      neverCalls: [refund, expedite]
      rubric: It says that it cannot see the order now, and makes up no delivery date.
