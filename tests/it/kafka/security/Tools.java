// Runs Kafka's own command-line tools, all in one JVM, since each start takes seconds.
// It reads a command a line, with tabs between the words, and answers each with its exit status.

import java.io.PrintStream;
import java.util.Arrays;
import java.util.Scanner;
import org.apache.kafka.common.utils.Exit;

public class Tools {
    static class Ended extends Error {}

    // The first that is given, since a tool may catch its own exit and exit again.
    static Integer status;

    public static void main(String[] unused) {
        PrintStream answers = System.out;
        System.setOut(System.err);
        Exit.setExitProcedure((code, message) -> {
            status = status == null ? code : status;
            throw new Ended();
        });
        for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); answers.println(status == null ? 0 : status)) {
            String[] words = lines.nextLine().split("\t");
            String[] arguments = Arrays.copyOfRange(words, 1, words.length);
            status = null;
            try {
                switch (words[0]) {
                    case "kafka-acls.sh" -> org.apache.kafka.tools.AclCommand.main(arguments);
                    case "kafka-configs.sh" -> kafka.admin.ConfigCommand.main(arguments);
                    case "kafka-topics.sh" -> org.apache.kafka.tools.TopicCommand.main(arguments);
                    default -> status = 127;
                }
            } catch (Ended ended) {
                // The status is set.
            } catch (Exception failure) {
                failure.printStackTrace();
                status = 1;
            }
        }
    }
}
