import java.io.ByteArrayOutputStream;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Scanner;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.BinaryMessageEncoder;

/** Apache Avro's Java library as a peer. Each line is COMMAND, SCHEMA_FILE, ARGUMENT, by tabs. */
public class AvroPeer {
  public static void main(String[] arguments) throws Exception {
    var lines = new Scanner(System.in, StandardCharsets.UTF_8);
    while (lines.hasNextLine()) {
      String[] request = lines.nextLine().split("\t");
      String answer = answer(request[0], parse(request[1]), request[2]);
      System.out.write((answer + "\n").getBytes(StandardCharsets.UTF_8));
      System.out.flush();
    }
  }

  static String answer(String command, Schema schema, String argument) throws Exception {
    var hex = HexFormat.of();
    switch (command) {
      case "write-single-object":
        ByteBuffer message =
            new BinaryMessageEncoder<>(GenericData.get(), schema).encode(fromJson(schema, argument));
        return hex.formatHex(Arrays.copyOf(message.array(), message.limit()));
      case "write-blocks":
        // Arrays and maps as blocks with a negative count and a length.
        var bytes = new ByteArrayOutputStream();
        var encoder = EncoderFactory.get().blockingBinaryEncoder(bytes, null);
        new GenericDatumWriter<>(schema).write(fromJson(schema, argument), encoder);
        encoder.flush();
        return hex.formatHex(bytes.toByteArray());
      case "read-single-object":
        return new BinaryMessageDecoder<>(GenericData.get(), schema)
            .decode(hex.parseHex(argument))
            .toString();
      case "read":
        var decoder = DecoderFactory.get().binaryDecoder(hex.parseHex(argument), null);
        return new GenericDatumReader<>(schema).read(null, decoder).toString();
      case "can-read":
        return SchemaCompatibility.checkReaderWriterCompatibility(schema, parse(argument))
            .getType()
            .name();
      default:
        throw new IllegalArgumentException(command);
    }
  }

  static Schema parse(String path) throws Exception {
    return new Schema.Parser().parse(new File(path));
  }

  static Object fromJson(Schema schema, String json) throws Exception {
    return new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, json));
  }
}
