# Intercom's conversation webhooks, or conversations from its API.
# Each record repeats the opening message, which is then skipped as a retry.

def role: {user: "customer", lead: "customer", contact: "customer", admin: "agent", team: "agent", bot: "bot"}[.type // ""];

def message($conversation):
  {dialogue_id: $conversation, turn_id: .id}
  + if .redacted then {action: "delete"}
    else
      select(.body)
      | {
          speaker: (.author.name // .author.id),
          role: (.author | role),
          text: (.body | html_text),
          timestamp: .created_at
        }
    end;

# Parts of any other type, notes above all, are not seen by the customer.
def is_public: .part_type as $type | any("comment", "open", "close", "assignment", "quick_reply"; . == $type);

.topic as $topic
| (.data.item // select(.type == "conversation") // error("not an Intercom record: it has no `data.item`"))
| (.conversation_id // .id) as $conversation
| if $topic == "conversation.deleted" then
    {action: "delete", dialogue_id: $conversation}
  elif $topic == "conversation_part.redacted" and .type == "conversation_part" then
    {action: "delete", dialogue_id: .conversation_id, turn_id: .id}
  elif .type == "conversation" then
    (.created_at as $opened | .source // .conversation_message // empty
     | .id //= "source" | .created_at //= $opened | message($conversation)),
    (.conversation_parts.conversation_parts[]? | select(is_public) | message($conversation)),
    (select($topic == "conversation.admin.closed") | {action: "close", dialogue_id: $conversation, timestamp: .updated_at})
  else empty end
