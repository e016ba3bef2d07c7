# Chatwoot's webhooks. Private notes and activity messages are left out.

(.event // error("not a Chatwoot webhook: it has no `event`")) as $event
| if $event == "message_created" or $event == "message_updated" then
    (.message_type | if type == "number" then ["incoming", "outgoing", "activity", "template"][.] end) as $type
    | select((.private | not) and $type != "activity")
    # Conversations are numbered within an account. With several accounts, put .account.id in this id.
    | {dialogue_id: (.conversation.display_id // .conversation.id), turn_id: .id}
      + if .content_attributes.deleted then {action: "delete"}
        else
          select(.content)
          | {
              action: (if $event == "message_updated" then "edit" else "post" end),
              speaker: .sender.name,
              role: (if $type == "incoming" then "customer"
                     elif $type == "template" or .sender.type == "agent_bot" then "bot"
                     else "agent" end),
              text: .content,
              timestamp: .created_at,
              meta: {inbox: .inbox.name}
            }
        end
  elif $event == "conversation_status_changed" and .status == "resolved" then
    {action: "close", dialogue_id: .id}
  else empty end
